//! Reading a reply: its body and version if the call succeeded, and an error if it did not.

use reqwest::Response;
use reqwest::header::{self, HeaderMap};
use serde::de::DeserializeOwned;

use super::error::{Error, Result};
use crate::api::ProblemDetails;
use crate::cluster::{Seq, tolerating_new_words};

/// A successful answer.
pub(super) struct Answer {
    call: String,
    etag: String,
    body: String,
}

impl Answer {
    pub async fn of(call: String, reply: Response) -> Result<Self> {
        let url = reply.url().clone();
        let status = reply.status();
        let etag = header_text(reply.headers(), header::ETAG).into();
        let body = reply.text().await.map_err(|error| Error::unreachable(&url, error))?;
        if status.is_success() {
            return Ok(Self { call, etag, body });
        }
        Err(match serde_json::from_str(&body) {
            Ok(ProblemDetails { code, detail, .. }) => {
                Error::Refused { call, status, code, detail }
            }
            Err(_) => Error::Foreign { call, status },
        })
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        tolerating_new_words(|| serde_json::from_str(&self.body))
            .map_err(|why| self.unreadable(why))
    }

    pub fn into_text(self) -> String {
        self.body
    }

    pub fn version(&self) -> Result<Seq> {
        // A proxy that compresses the answer marks its tag as weak.
        let version = self.etag.trim_start_matches("W/").trim_matches('"').parse();
        version.map_err(|_| self.unreadable("its ETag is not a version"))
    }

    fn unreadable(&self, why: impl ToString) -> Error {
        Error::Unreadable { call: self.call.clone(), why: why.to_string() }
    }
}

pub fn header_text(headers: &HeaderMap, name: header::HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
