//! Cordons, and the advice that `observe_only` records.

use reqwest::Method;
use serde::Serialize;

use super::{Client, Result};
use crate::api::{AdviceView, CordonView, NodeView};
use crate::cluster::Cordon;

impl Client {
    pub async fn is_live(&self, node: &str) -> Result<bool> {
        Ok(self.find::<NodeView>(&["nodes", node]).await?.is_some())
    }

    pub async fn cordons(&self) -> Result<Vec<CordonView>> {
        self.list(|| self.get(&["cordons"]), None, usize::MAX).await
    }

    pub async fn cordon(&self, node: &str, cordon: &Cordon) -> Result<CordonView> {
        self.read(self.request(Method::PUT, &["nodes", node, "cordon"])?.json(cordon)).await
    }

    pub async fn uncordon(&self, node: &str) -> Result<()> {
        self.send(self.request(Method::DELETE, &["nodes", node, "cordon"])?).await.map(drop)
    }

    /// The last `count` that pass `filters`, oldest first.
    pub async fn latest_advice(
        &self,
        count: usize,
        filters: &impl Serialize,
    ) -> Result<Vec<AdviceView>> {
        self.latest(|| Ok(self.get(&["advice"])?.query(filters)), count).await
    }
}
