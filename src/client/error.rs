//! The ways in which a call can fail.

use reqwest::StatusCode;
use url::Url;

use crate::api::ProblemCode;
use crate::support::net::is_bad_certificate;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    // These two errors do not repeat their input, which may hold a secret.
    #[error("the address must look like http://127.0.0.1:8080, with no user, query or fragment")]
    Address,
    #[error("the token has a character that no token has, such as a line break")]
    Token,
    #[error("{0} is not on loopback, and there is no token")]
    NotLoopback(String),
    #[error("the id {0:?} cannot be written in a URL")]
    Id(String),
    #[error("cannot make the call")]
    Unsendable(#[from] reqwest::Error),
    #[error("cannot reach the service at {origin}: {cause}")]
    Unreachable { origin: String, cause: String },
    #[error("cannot trust the service at {origin}: {cause}")]
    Untrusted { origin: String, cause: String },
    #[error("{call} was redirected {why}")]
    Redirected { call: String, why: &'static str },
    #[error("{call} was answered with {status}: {detail}")]
    Refused { call: String, status: StatusCode, code: ProblemCode, detail: String },
    #[error("{call} was answered with {status}, and not by Evenhand")]
    Foreign { call: String, status: StatusCode },
    #[error("cannot read the answer to {call}: {why}")]
    Unreadable { call: String, why: String },
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Whether the same call may succeed later, as it does after a restart.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Unreachable { .. } | Self::Untrusted { .. } => true,
            Self::Refused { status, .. } | Self::Foreign { status, .. } => status.is_server_error(),
            _ => false,
        }
    }

    pub fn code(&self) -> Option<ProblemCode> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// An address with a wrong path gets a 404 too, which says nothing about the id.
    pub fn is_unknown_id(&self) -> bool {
        self.code() == Some(ProblemCode::UnknownId)
    }

    pub(super) fn unreachable(url: &Url, error: reqwest::Error) -> Self {
        let origin = url.origin().ascii_serialization();
        let is_untrusted = is_bad_certificate(&error);
        let cause = anyhow::Error::from(error).root_cause().to_string();
        if is_untrusted {
            Self::Untrusted { origin, cause }
        } else {
            Self::Unreachable { origin, cause }
        }
    }
}
