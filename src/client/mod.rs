//! A typed client of the HTTP API.

mod maintenance;
mod transport;

use std::collections::BTreeMap;

use reqwest::{Method, RequestBuilder, header};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;
use uuid::Uuid;

use self::transport::Result;
pub use self::transport::{Client, Error, http_for};
use crate::api::{
    AbsentResource, AppView, At, ContainerView, MirrorStatus, NodeView, PlanReply, QueueView,
    absent_resources,
};
use crate::cluster::command::{Heartbeat, Orders};
use crate::cluster::{
    Blocked, Config, Name, Preemption, ProtectedQueue, RequestSpec, Seq, Span, Time,
};
use crate::explain::{Alternatives, Explanation};

/// The most that the service gives in one page.
const PAGE: u64 = 1_000;

/// What a dry run supposes.
#[derive(Default, Serialize)]
pub struct WhatIf<'a> {
    pub config: Option<&'a Config>,
    pub at: Option<At>,
    pub advance: Option<Span>,
}

#[derive(Deserialize)]
pub struct Plan {
    pub placements: Vec<OnNode>,
    pub claims: Vec<OnNode>,
    pub blocked: Vec<Blocked>,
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

impl Client {
    /// The configuration in force, and its version.
    pub async fn config(&self) -> Result<(Config, Seq)> {
        let answer = self.send(self.get(&["config"])?).await?;
        Ok((answer.json()?, answer.version()?))
    }

    pub async fn configure(&self, config: &Config) -> Result<()> {
        self.send(self.request(Method::PUT, &["config"])?.json(config)).await.map(drop)
    }

    /// Writes only if the configuration is still at `version`, and returns the new version.
    pub async fn replace_config(&self, version: Seq, config: &Config) -> Result<Seq> {
        let request = self.request(Method::PUT, &["config"])?.json(config);
        self.send(request.header(header::IF_MATCH, format!("\"{version}\""))).await?.version()
    }

    /// The warnings that writing `config` would bring.
    pub async fn absent_resources(&self, config: &Config) -> Result<Vec<AbsentResource>> {
        let nodes = self.nodes().await?;
        let present = nodes.iter().flat_map(|node| node.capacity.names()).map(|name| &**name);
        Ok(absent_resources(config, &present.collect()))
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

    /// Registers an app and makes its requests, all or nothing.
    pub async fn submit(
        &self,
        id: &str,
        app: &impl Serialize,
        requests: &BTreeMap<Name, RequestSpec>,
    ) -> Result<()> {
        #[derive(Serialize)]
        struct Submission<'a, App> {
            id: &'a str,
            app: &'a App,
            requests: &'a BTreeMap<Name, RequestSpec>,
        }
        self.post::<IgnoredAny>(&["apps"], &Submission { id, app, requests }).await.map(drop)
    }

    pub async fn put_app(&self, id: &str, app: &impl Serialize) -> Result<()> {
        self.send(self.request(Method::PUT, &["apps", id])?.json(app)).await.map(drop)
    }

    pub async fn put_request(&self, app: &str, id: &str, request: &RequestSpec) -> Result<()> {
        let put = self.request(Method::PUT, &["apps", app, "requests", id])?;
        self.send(put.json(request)).await.map(drop)
    }

    pub async fn finish_app(&self, id: &str) -> Result<()> {
        self.send(self.request(Method::DELETE, &["apps", id])?).await.map(drop)
    }

    pub async fn unfinished_apps(&self) -> Result<Vec<AppView>> {
        self.list(|| self.get(&["apps"]), None, usize::MAX).await
    }

    /// The last `count` to be registered, oldest first.
    pub async fn finished_apps(&self, count: usize) -> Result<Vec<AppView>> {
        self.latest(|| Ok(self.get(&["apps"])?.query(&[("finished", true)])), count).await
    }

    pub async fn nodes(&self) -> Result<Vec<NodeView>> {
        self.list(|| self.get(&["nodes"]), None, usize::MAX).await
    }

    pub async fn explain(&self, app: &str) -> Result<Vec<Explanation>> {
        #[derive(Deserialize)]
        struct Explained {
            requests: Vec<Explanation>,
        }
        let request = self.get(&["apps", app, "explain"])?;
        Ok(self.read::<Explained>(request).await?.requests)
    }

    pub async fn plan(&self, dry_run: bool) -> Result<Plan> {
        self.post(&["plans"], &json!({"dry_run": dry_run})).await
    }

    pub async fn dry_run(&self, supposed: &WhatIf<'_>) -> Result<PlanReply> {
        let mut order = json!(supposed);
        order["dry_run"] = true.into();
        self.post(&["plans"], &order).await
    }

    pub async fn queues(&self, at: Option<At>) -> Result<Vec<QueueView>> {
        self.list(|| Ok(self.get(&["queues"])?.query(&[("at", at)])), None, usize::MAX).await
    }

    /// Refused unless the service is a mirror and the caller an auditor.
    pub async fn mirror(&self) -> Result<MirrorStatus> {
        self.read(self.get(&["mirror"])?).await
    }

    pub async fn app(&self, id: &str) -> Result<Option<AppView>> {
        self.find(&["apps", id]).await
    }

    pub async fn container(&self, id: &str) -> Result<Option<ContainerView>> {
        self.find(&["containers", id]).await
    }

    /// The app's last `count` ended containers, oldest first.
    pub async fn ended_containers(&self, app: &str, count: usize) -> Result<Vec<ContainerView>> {
        self.latest(|| self.get(&["apps", app, "ended-containers"]), count).await
    }

    pub async fn preemption(&self, id: &str) -> Result<Option<Preemption>> {
        self.find(&["preemptions", id]).await
    }

    pub async fn alternatives(&self, preemption: Uuid) -> Result<Alternatives> {
        self.read(self.get(&["preemptions", &preemption.to_string(), "alternatives"])?).await
    }

    /// Every record that passes `filters`, such as `[("outcome", "killed")]`.
    pub async fn preemptions(&self, filters: &impl Serialize) -> Result<Vec<Preemption>> {
        self.preemptions_after(0, filters).await
    }

    pub async fn preemptions_after(
        &self,
        seq: Seq,
        filters: &impl Serialize,
    ) -> Result<Vec<Preemption>> {
        let request = || Ok(self.get(&["preemptions"])?.query(filters));
        self.list(request, Some(seq.to_string()), usize::MAX).await
    }

    /// The last `count` records that pass `filters`, oldest first.
    pub async fn latest_preemptions(
        &self,
        count: usize,
        filters: &impl Serialize,
    ) -> Result<Vec<Preemption>> {
        self.latest(|| Ok(self.get(&["preemptions"])?.query(filters)), count).await
    }

    /// The next page of the log, which is empty at its end.
    pub async fn events_after(&self, seq: Seq) -> Result<Vec<Logged>> {
        let request = self.get(&["events"])?;
        let page: Page<_> = self.read(request.query(&[("after", seq), ("limit", PAGE)])).await?;
        Ok(page.items)
    }

    async fn latest<T: DeserializeOwned>(
        &self,
        request: impl Fn() -> Result<RequestBuilder>,
        count: usize,
    ) -> Result<Vec<T>> {
        let backwards = || Ok(request()?.query(&[("order", "desc")]));
        let mut items = self.list(backwards, None, count).await?;
        items.reverse();
        Ok(items)
    }

    /// Page after page from `cursor`, until the list ends or has given `most` items.
    async fn list<T: DeserializeOwned>(
        &self,
        request: impl Fn() -> Result<RequestBuilder>,
        mut cursor: Option<String>,
        most: usize,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while items.len() < most {
            let limit = PAGE.min((most - items.len()) as u64);
            let request = request()?.query(&[("limit", limit)]).query(&[("cursor", cursor)]);
            let page: Page<T> = self.read(request).await?;
            items.extend(page.items);
            cursor = page.next;
            if cursor.is_none() {
                break;
            }
        }
        Ok(items)
    }

    async fn find<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>> {
        match self.read(self.get(path)?).await {
            Err(error) if error.is_unknown_id() => Ok(None),
            found => found.map(Some),
        }
    }

    fn get(&self, path: &[&str]) -> Result<RequestBuilder> {
        self.request(Method::GET, path)
    }

    async fn post<T: DeserializeOwned>(&self, path: &[&str], body: &impl Serialize) -> Result<T> {
        self.read(self.request(Method::POST, path)?.json(body)).await
    }

    async fn read<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        self.send(request).await?.json()
    }
}
