//! A typed client of the HTTP API.
//!
//! Replies are read into just the fields that callers use, so a newer service can add more.

use std::collections::BTreeMap;
use std::sync::Once;
use std::time::Duration;

use reqwest::{Method, RequestBuilder, StatusCode};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;
use url::Url;

use crate::cluster::command::{Heartbeat, Orders};
use crate::cluster::{
    AppSpec, Config, Name, Portion, Preemption, ProtectedQueue, RequestSpec, Seq, Span, Time,
    Totals, WaitReason,
};

const TIMEOUT: Duration = Duration::from_secs(60);
/// The most that the service gives in one page.
const PAGE: u64 = 1_000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0:?} is not an address such as http://127.0.0.1:8080")]
    Address(String),
    #[error("the id {0:?} cannot be written in a URL")]
    Id(String),
    #[error("cannot reach the service")]
    Unreachable(#[from] reqwest::Error),
    #[error("{call} was answered with {status}: {detail}")]
    Refused { call: String, status: StatusCode, detail: String },
    #[error("cannot read the answer to {call}")]
    Unreadable { call: String, source: serde_json::Error },
}

type Result<T> = std::result::Result<T, Error>;

#[derive(Deserialize)]
pub struct Queue {
    pub name: Name,
    pub usage: Totals,
    pub fair_share: Portion,
}

/// Why one request waits.
#[derive(Deserialize)]
pub struct Explanation {
    pub reason: WaitReason,
    pub text: String,
}

#[derive(Deserialize)]
pub struct Plan {
    pub placements: Vec<OnNode>,
    pub claims: Vec<OnNode>,
    pub protected: Vec<ProtectedQueue>,
}

#[derive(Deserialize)]
pub struct OnNode {
    pub node: Name,
}

/// One row of the log.
#[derive(Deserialize)]
pub struct Logged {
    pub seq: Seq,
    pub at: Time,
    #[serde(rename = "type")]
    pub kind: String,
    pub version: u32,
    pub data: Box<RawValue>,
}

#[derive(Deserialize)]
struct Page<T> {
    items: Vec<T>,
    next: Option<String>,
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: Url,
}

impl Client {
    pub fn new(address: &str) -> Result<Self> {
        static PROVIDER: Once = Once::new();
        // It fails only if a provider is there already, which serves as well.
        #[allow(deprecated, reason = "sqlx brings ring, and one provider is enough")]
        PROVIDER.call_once(|| drop(rustls::crypto::ring::default_provider().install_default()));

        let base = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.ok_or_else(|| Error::Address(address.into()))?;
        let mut http = reqwest::Client::builder().timeout(TIMEOUT).no_proxy();
        if base.scheme() == "http" {
            // Loading the system's certificates is slow, and fails where there are none.
            http = http.tls_certs_only([]);
        }
        Ok(Self { http: http.build()?, base })
    }

    pub async fn configure(&self, config: &Config) -> Result<()> {
        self.send(self.request(Method::PUT, &["config"])?.json(config)).await.map(drop)
    }

    /// Moves the manual clock, and returns the new time.
    pub async fn advance(&self, by: Span) -> Result<Time> {
        #[derive(Deserialize)]
        struct Clock {
            now: Time,
        }
        Ok(self.post::<Clock>(&["clock"], &json!({"advance": by})).await?.now)
    }

    pub async fn heartbeat(&self, node: &str, report: &Heartbeat) -> Result<Orders> {
        self.post(&["nodes", node, "heartbeat"], report).await
    }

    /// Registers an app and makes its requests, or changes them, all or nothing.
    pub async fn submit(
        &self,
        id: &str,
        app: &AppSpec,
        requests: &BTreeMap<Name, RequestSpec>,
    ) -> Result<()> {
        #[derive(Serialize)]
        struct Submission<'a> {
            id: &'a str,
            app: &'a AppSpec,
            requests: &'a BTreeMap<Name, RequestSpec>,
        }
        self.post::<IgnoredAny>(&["apps"], &Submission { id, app, requests }).await.map(drop)
    }

    pub async fn explain(&self, app: &str) -> Result<Vec<Explanation>> {
        #[derive(Deserialize)]
        struct Explained {
            requests: Vec<Explanation>,
        }
        let request = self.request(Method::GET, &["apps", app, "explain"])?;
        Ok(self.read::<Explained>(request).await?.requests)
    }

    pub async fn plan(&self, dry_run: bool) -> Result<Plan> {
        self.post(&["plans"], &json!({"dry_run": dry_run})).await
    }

    pub async fn queues(&self) -> Result<Vec<Queue>> {
        self.list("queues", &[]).await
    }

    /// Every record that passes `filters`, such as `("outcome", "killed")`.
    pub async fn preemptions(&self, filters: &[(&str, &str)]) -> Result<Vec<Preemption>> {
        self.list("preemptions", filters).await
    }

    /// The next page of the log, which is empty at its end.
    pub async fn events_after(&self, seq: Seq) -> Result<Vec<Logged>> {
        let request = self.request(Method::GET, &["events"])?;
        let page: Page<_> = self.read(request.query(&[("after", seq), ("limit", PAGE)])).await?;
        Ok(page.items)
    }

    async fn list<T: DeserializeOwned>(
        &self,
        of: &str,
        filters: &[(&str, &str)],
    ) -> Result<Vec<T>> {
        let (mut items, mut cursor) = (Vec::new(), None);
        loop {
            let request = self.request(Method::GET, &[of])?.query(filters);
            let request = request.query(&[("limit", PAGE)]).query(&[("cursor", cursor)]);
            let page: Page<T> = self.read(request).await?;
            items.extend(page.items);
            cursor = page.next;
            if cursor.is_none() {
                return Ok(items);
            }
        }
    }

    async fn post<T: DeserializeOwned>(&self, path: &[&str], body: &impl Serialize) -> Result<T> {
        self.read(self.request(Method::POST, path)?.json(body)).await
    }

    /// Each part of `path` stays one segment, whatever characters it holds.
    fn request(&self, method: Method, path: &[&str]) -> Result<RequestBuilder> {
        // A URL drops these, which would turn the call into another.
        if let Some(dots) = path.iter().find(|part| matches!(**part, "." | "..")) {
            return Err(Error::Id(dots.to_string()));
        }
        let mut url = self.base.clone();
        url.path_segments_mut()
            .expect("HTTP URLs have paths")
            .pop_if_empty()
            .push("v1")
            .extend(path);
        Ok(self.http.request(method, url))
    }

    async fn read<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let (call, body) = self.send(request).await?;
        serde_json::from_str(&body).map_err(|source| Error::Unreadable { call, source })
    }

    /// Returns how to name the call in an error, and the body of its successful answer.
    async fn send(&self, request: RequestBuilder) -> Result<(String, String)> {
        #[derive(Deserialize)]
        struct Problem {
            detail: String,
        }
        let request = request.build()?;
        let call = format!("{} {}", request.method(), request.url().path());
        let reply = self.http.execute(request).await?;
        let (status, body) = (reply.status(), reply.text().await?);
        if status.is_success() {
            return Ok((call, body));
        }
        let detail = match serde_json::from_str(&body) {
            Ok(Problem { detail }) => detail,
            Err(_) => "the answer did not come from Evenhand; check the address".into(),
        };
        Err(Error::Refused { call, status, detail })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(base: &str, app: &str) -> Result<String> {
        Ok(Client::new(base)?.request(Method::GET, &["apps", app])?.build()?.url().to_string())
    }

    #[test]
    fn an_id_stays_one_segment_of_the_path() {
        let url = url("http://127.0.0.1:1/behind/", "a/b?c#d %41").unwrap();
        assert_eq!(url, "http://127.0.0.1:1/behind/v1/apps/a%2Fb%3Fc%23d%20%2541");
    }

    #[test]
    fn what_cannot_be_a_url_is_refused() {
        assert!(matches!(url("http://127.0.0.1:1", ".."), Err(Error::Id(_))));
        assert!(matches!(url("localhost:8080", "etl"), Err(Error::Address(_))));
    }
}
