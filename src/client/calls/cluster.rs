//! Calls about the configuration, queues, nodes and cordons.

use reqwest::{Method, header};

use crate::api::{
    AbsentResource, At, CordonView, MirrorStatus, NodeView, QueueView, absent_resources,
};
use crate::client::error::Result;
use crate::client::transport::Client;
use crate::cluster::command::{Heartbeat, Orders};
use crate::cluster::{Config, Cordon, Seq};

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

    pub async fn queues(&self, at: Option<At>) -> Result<Vec<QueueView>> {
        self.list(|| Ok(self.get(&["queues"])?.query(&[("at", at)])), None, usize::MAX).await
    }

    /// The call is refused unless the service is a mirror and the caller is an auditor.
    pub async fn mirror(&self) -> Result<MirrorStatus> {
        self.read(self.get(&["mirror"])?).await
    }

    pub async fn heartbeat(&self, node: &str, report: &Heartbeat) -> Result<Orders> {
        self.post(&["nodes", node, "heartbeat"], report).await
    }

    pub async fn nodes(&self) -> Result<Vec<NodeView>> {
        self.list(|| self.get(&["nodes"]), None, usize::MAX).await
    }

    pub async fn is_live(&self, node: &str) -> Result<bool> {
        Ok(self.find::<NodeView>(&["nodes", node]).await?.is_some())
    }

    #[cfg(feature = "kubernetes")]
    pub async fn remove_node(&self, node: &str) -> Result<()> {
        self.send(self.request(Method::DELETE, &["nodes", node])?).await.map(drop)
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
}
