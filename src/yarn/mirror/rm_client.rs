//! The HTTP client for one ResourceManager. It only sends GETs, and the mirror has no other way to
//! reach YARN.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use reqwest::StatusCode;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use serde::de::DeserializeOwned;
use url::Url;

use crate::client;
use crate::cluster::excerpt;
use crate::support::input;

const API: &str = "/ws/v1/cluster";
const REPLY_BYTES: usize = 128 << 20;

/// The mirror sends these to the ResourceManagers that the user named, and to no others.
#[derive(Clone, Default)]
pub struct Credentials {
    /// The user for Hadoop's simple authentication.
    pub user: Option<String>,
    pub headers: HeaderMap,
}

/// Reads lines of the form `Name: value`. No error repeats one, since they are secrets.
pub fn read_headers(file: &Path) -> anyhow::Result<HeaderMap> {
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    let header = |line: &str| {
        let (name, value) = line.split_once(':')?;
        let mut value = HeaderValue::try_from(value.trim()).ok()?;
        value.set_sensitive(true);
        Some((HeaderName::try_from(name.trim()).ok()?, value))
    };
    let text = input::text(&bytes).with_context(|| file.display().to_string())?;
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    lines
        .map(|(line, number)| {
            let file = file.display();
            header(line).with_context(|| format!("{file}: line {number} is not `Name: value`"))
        })
        .collect()
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("cannot be reached: {0}")]
    Unreachable(String),
    #[error("broke off its reply: {0}")]
    Interrupted(String),
    #[error("did not answer in time")]
    TimedOut,
    /// This holds the address of the active ResourceManager, if the standby knows it.
    #[error("is a standby")]
    Standby(Option<Box<Url>>),
    #[error("answered {0}{hint}", hint = hint(*.0))]
    Refused(StatusCode),
    #[error("sent a reply that cannot be read: {0}")]
    Unreadable(String),
}

fn hint(status: StatusCode) -> &'static str {
    match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => " (see --user and --headers)",
        _ => "",
    }
}

impl From<reqwest::Error> for CallError {
    fn from(error: reqwest::Error) -> Self {
        let variant = if error.is_connect() {
            Self::Unreachable
        } else if error.is_timeout() {
            return Self::TimedOut;
        } else {
            Self::Interrupted
        };
        variant(anyhow::Error::from(error).root_cause().to_string())
    }
}

#[derive(Clone)]
pub struct RmClient {
    http: reqwest::Client,
    /// The address up to `/ws/v1/cluster`.
    pub base: Url,
    pub credentials: Credentials,
    timeout: Duration,
}

impl RmClient {
    pub fn new(mut base: Url, timeout: Duration) -> anyhow::Result<Self> {
        let prefix = base.path().trim_end_matches('/').trim_end_matches(API).to_owned();
        base.set_path(&prefix);
        let http = client::http_for(&base)?;
        Ok(Self { http, base, credentials: Credentials::default(), timeout })
    }

    /// Each part of `path` stays one segment, whatever characters it holds.
    pub async fn get<T: DeserializeOwned + Send + 'static>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Option<T>, CallError> {
        let mut url = self.base.clone();
        let segments = API.split('/').skip(1).chain(path.iter().copied());
        url.path_segments_mut().expect("HTTP URLs have paths").pop_if_empty().extend(segments);
        let user = self.credentials.user.as_deref().map(|user| ("user.name", user));
        let request = self.http.get(url).query(query).query(user.as_slice()).timeout(self.timeout);
        let request = request.header(header::ACCEPT, "application/json");
        let mut reply = request.headers(self.credentials.headers.clone()).send().await?;

        let status = reply.status();
        if status.is_redirection() || reply.headers().contains_key(header::REFRESH) {
            return Err(active_address(&reply).map_or_else(|error| error, CallError::Standby));
        }
        if !status.is_success() {
            return Err(CallError::Refused(status));
        }
        let mut body = Vec::new();
        while let Some(chunk) = reply.chunk().await? {
            if body.len() + chunk.len() > REPLY_BYTES {
                return Err(CallError::Unreadable(format!("it is over {} MiB", REPLY_BYTES >> 20)));
            }
            body.extend_from_slice(&chunk);
        }
        // Parsing a large cluster's list of apps would hold up a thread that serves HTTP.
        tokio::task::spawn_blocking(move || parse(&body)).await.expect("parsing does not panic")
    }
}

fn active_address(reply: &reqwest::Response) -> Result<Option<Box<Url>>, CallError> {
    let text = |name| reply.headers().get(name).map(|it| String::from_utf8_lossy(it.as_bytes()));
    // Hadoop 2.6 answers with a 200 and `Refresh: 3; url=...`.
    let refreshed = || Some(text(header::REFRESH)?.split_once("url=")?.1.to_owned().into());
    let Some(location) = text(header::LOCATION).or_else(refreshed) else { return Ok(None) };
    let from = reply.url();
    let base = from.join(&location).ok().and_then(|to| {
        let prefix = to.path().split_once(API)?.0;
        let is_safe = to.scheme() == "https" || (to.scheme(), from.scheme()) == ("http", "http");
        format!("{}{prefix}", to.origin().ascii_serialization()).parse().ok().filter(|_| is_safe)
    });
    let why = "it redirects from https to http, or to no ResourceManager, as a sign-in page does";
    base.map(|base| Some(Box::new(base))).ok_or_else(|| CallError::Unreadable(why.into()))
}

/// Returns `None` for `null`, which is one way to say that a list is empty.
fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<Option<T>, CallError> {
    match body.trim_ascii() {
        b"null" => Ok(None),
        [b'{', ..] => input::json(body).map_err(|why| CallError::Unreadable(why.to_string())),
        // A standby that has given up looking for the active one says so with a 200.
        text if text.starts_with(b"This is standby RM") => Err(CallError::Standby(None)),
        text if text.starts_with(b"Can not find any active RM") => Err(CallError::Standby(None)),
        text => {
            let start = excerpt(&String::from_utf8_lossy(text));
            Err(CallError::Unreadable(format!("it is not JSON: {start}")))
        }
    }
}
