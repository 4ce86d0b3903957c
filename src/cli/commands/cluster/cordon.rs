//! `evenhand cordon`, `drain` and `uncordon` take nodes out of use and put them back.

use std::time::Duration;

use anyhow::{Context, ensure};

use crate::api::CordonView;
use crate::cli::remote::Remote;
use crate::client::Client;
use crate::cluster::{Cordon, Name};
use crate::support::quantity::counted;
use crate::support::terminal;

const POLL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct NodeArgs {
    #[arg(required = true, value_name = "NODE")]
    nodes: Vec<Name>,
    #[command(flatten)]
    remote: Remote,
}

#[derive(clap::Args)]
pub struct CordonArgs {
    /// For people to read, in the console too [default: the one that the node has]
    #[arg(long, value_name = "TEXT")]
    reason: Option<Name>,
    #[command(flatten)]
    target: NodeArgs,
}

#[derive(clap::Args)]
pub struct DrainArgs {
    /// Return only once the nodes are empty
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    args: CordonArgs,
}

pub async fn cordon(args: CordonArgs) -> anyhow::Result<()> {
    args.target.show(&args.put(false).await?)
}

pub async fn drain(DrainArgs { wait, args }: DrainArgs) -> anyhow::Result<()> {
    let mut cordons = args.put(true).await?;
    if wait {
        cordons = args.target.wait_until_empty().await?;
    }
    args.target.show(&cordons)
}

pub async fn uncordon(target: NodeArgs) -> anyhow::Result<()> {
    let client = target.remote.client()?;
    let lifted = target.cordons(&client).await?;
    for cordon in &lifted {
        client.uncordon(&cordon.node).await?;
    }
    if target.remote.json {
        return terminal::json(&lifted);
    }
    target.nodes.iter().try_for_each(|node| terminal::line(&format!("{node} is not cordoned")))
}

impl CordonArgs {
    async fn put(&self, drain: bool) -> anyhow::Result<Vec<CordonView>> {
        let client = self.target.remote.client()?;
        let earlier = self.target.cordons(&client).await?;
        let mut cordons = Vec::new();
        for node in &self.target.nodes {
            let kept = || earlier.iter().find(|it| it.node == *node)?.reason.clone();
            let reason = self.reason.clone().or_else(kept);
            cordons.push(client.cordon(node, &Cordon { drain, reason }).await?);
        }
        Ok(cordons)
    }
}

impl NodeArgs {
    /// Returns the cordons of these nodes. A misspelt name fails here, before anything is changed.
    async fn cordons(&self, client: &Client) -> anyhow::Result<Vec<CordonView>> {
        let mut cordons = client.cordons().await?;
        cordons.retain(|cordon| self.nodes.contains(&cordon.node));
        for node in &self.nodes {
            let is_known =
                cordons.iter().any(|it| it.node == *node) || client.is_live(node).await?;
            ensure!(is_known, "there is no node {node:?}; nothing was changed");
        }
        Ok(cordons)
    }

    /// The wait continues through a restart of the service.
    async fn wait_until_empty(&self) -> anyhow::Result<Vec<CordonView>> {
        let client = self.remote.client()?;
        let mut last_status = String::new();
        loop {
            let status = match client.cordons().await {
                Err(error) if error.is_transient() => format!("waiting for the service: {error}"),
                all => {
                    let drains = self.drains(&all?)?;
                    match drains.iter().map(|drain| drain.containers as u32).sum() {
                        0 => return Ok(drains),
                        left => format!("waiting for {}", counted(left, "container")),
                    }
                }
            };
            if status != last_status {
                terminal::eprint_line(&status);
                last_status = status;
            }
            tokio::time::sleep(POLL).await;
        }
    }

    fn drains(&self, all: &[CordonView]) -> anyhow::Result<Vec<CordonView>> {
        let drain_of = |node: &Name| {
            let drain = all.iter().find(|it| it.node == *node && it.drain).cloned();
            drain.with_context(|| format!("somebody has lifted the drain of {node}"))
        };
        self.nodes.iter().map(drain_of).collect()
    }

    fn show(&self, cordons: &[CordonView]) -> anyhow::Result<()> {
        if self.remote.json {
            return terminal::json(&cordons);
        }
        cordons.iter().try_for_each(|CordonView { node, drain, live, containers, .. }| {
            let left = counted(*containers as u32, "container");
            terminal::line(&match (drain, containers) {
                _ if !live => format!("{node} is cordoned, and is not live"),
                (false, _) => format!("{node} is cordoned, and runs {left}"),
                (true, 0) => format!("{node} is drained"),
                (true, _) => format!("{node} is draining, with {left} to go"),
            })
        })
    }
}
