//! Calls that read preemptions, advice, usage and the log.

use reqwest::Method;
use serde::Serialize;
use uuid::Uuid;

use crate::api::{AdviceView, EventView, List, UsageGroupBy, UsageReport};
use crate::client::error::Result;
use crate::client::json::PAGE;
use crate::client::transport::Client;
use crate::cluster::{Preemption, Seq};
use crate::explain::Alternatives;

impl Client {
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

    /// The last `count` pieces of advice that pass `filters`, oldest first.
    pub async fn latest_advice(
        &self,
        count: usize,
        filters: &impl Serialize,
    ) -> Result<Vec<AdviceView>> {
        self.latest(|| Ok(self.get(&["advice"])?.query(filters)), count).await
    }

    pub async fn usage(
        &self,
        filters: &impl Serialize,
        group_by: UsageGroupBy,
    ) -> Result<UsageReport> {
        let request = self.get(&["reports", "usage"])?.query(filters);
        self.read(request.query(&[("group_by", group_by)])).await
    }

    /// The console's page of a preemption, as one file.
    pub async fn exported_page(&self, preemption: Uuid) -> Result<String> {
        let path = ["preemptions", &preemption.to_string(), "export"];
        Ok(self.send(self.request_from_root(Method::GET, &path)?).await?.into_text())
    }

    pub async fn last_event(&self) -> Result<Option<EventView>> {
        Ok(self.latest(|| self.get(&["events"]), 1).await?.pop())
    }

    /// The next page of the log, which is empty at its end.
    pub async fn events_after(&self, seq: Seq) -> Result<Vec<EventView>> {
        let request = self.get(&["events"])?;
        let page: List<_> = self.read(request.query(&[("after", seq), ("limit", PAGE)])).await?;
        Ok(page.items)
    }
}
