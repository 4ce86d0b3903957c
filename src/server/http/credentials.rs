//! Identifying the caller of a request by its token or its session, and asking for one when neither
//! will do.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, header};
use axum::response::{IntoResponse, Response};

use super::error::{ApiError, Reply};
use super::extract::header_text;
use crate::api::ProblemCode;
use crate::server::auth::{Access, AuthError, Caller, Keyring, Sessions};
use crate::service::ServiceError;

/// The cookie that holds the secret of a session of the console.
pub const COOKIE: &str = "evenhand_session";
/// Another instance may end a session, so an event stream asks the database this often.
const SESSION_POLL: Duration = Duration::from_secs(2);

/// What a request offers to show who is calling. An event stream keeps it, to end when it is revoked.
#[derive(Clone)]
pub enum Credentials {
    Token { access: Access, secret: Option<String> },
    Session { keyring: Arc<Keyring>, sessions: Sessions, secret: String },
}

impl<S: Sync> FromRequestParts<S> for Credentials {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let access: Access = parts.extensions.get().cloned().ok_or(ServiceError::Fault)?;
        // A session only reads, so its cookie counts only for `GET`.
        let session = cookie(&parts.headers).filter(|_| parts.method == Method::GET);
        Ok(match (access, bearer(&parts.headers), session) {
            (Access::Tokens(keyring), None, Some(secret)) => {
                let sessions = parts.extensions.get().cloned().ok_or(ServiceError::Fault)?;
                Self::Session { keyring, sessions, secret: secret.into() }
            }
            (access, secret, _) => Self::Token { access, secret: secret.map(Into::into) },
        })
    }
}

impl Credentials {
    /// The outer error says that a session could not be looked up.
    pub async fn identify(&self) -> Reply<Result<Caller, AuthError>> {
        Ok(match self {
            Self::Token { access, secret } => access.identify(secret.as_deref()),
            Self::Session { keyring, sessions, secret } => {
                sessions.holder(keyring, secret).await?.ok_or(AuthError::SessionEnded)
            }
        })
    }

    /// Returns when these no longer identify `caller`: the token is revoked, what it may do is
    /// changed, or the session has ended.
    pub async fn revoked(self, caller: Caller) {
        match &self {
            Self::Token { access: Access::Tokens(keyring), secret: Some(secret) } => {
                keyring.revoked(secret, &caller).await
            }
            Self::Token { .. } => std::future::pending().await,
            Self::Session { .. } => {
                while let Ok(Ok(_)) = self.identify().await {
                    tokio::time::sleep(SESSION_POLL).await;
                }
            }
        }
    }
}

/// The secret of the session that a browser has sent.
pub fn cookie(headers: &HeaderMap) -> Option<&str> {
    // The header is read as bytes, since another program on this host may have set a cookie that is
    // not ASCII.
    let lines = headers.get_all(header::COOKIE).into_iter();
    let pairs = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    pairs
        .filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
        .find_map(|(name, value)| (name == COOKIE).then_some(value))
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = header_text(headers, header::AUTHORIZATION).split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

/// The 401 reply, with the `WWW-Authenticate` header of RFC 6750.
pub fn challenge(error: AuthError) -> Response {
    let (code, challenge) = match error {
        AuthError::NoToken | AuthError::SessionEnded => {
            (ProblemCode::NoToken, r#"Bearer realm="evenhand""#)
        }
        AuthError::UnknownToken => {
            (ProblemCode::UnknownToken, r#"Bearer realm="evenhand", error="invalid_token""#)
        }
    };
    let problem = ApiError::new(code, error);
    ([(header::WWW_AUTHENTICATE, challenge)], problem).into_response()
}
