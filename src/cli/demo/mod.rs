//! Simulated nodes and tenants that call a running service over HTTP, and say what it answered.

mod story;
mod trace;

pub use self::story::Story;
pub use self::trace::play_trace;
use crate::client::Client;
use crate::cluster::{Outcome, Time};
use crate::sim::{self, Node};
use crate::support::terminal;

pub const GPUS_PER_NODE: u64 = 8;

/// Shows where to look next.
pub async fn invite(client: &Client, url: &str) -> anyhow::Result<()> {
    terminal::heading("The service is still running. Press Ctrl-C to stop it.")?;
    terminal::entry("console", &format!("{url}/"))?;
    let records = client.preemptions(&()).await?;
    let killed = records.iter().rfind(|record| record.outcome == Outcome::Killed);
    if let Some(record) = killed.or(records.last()) {
        terminal::entry("preemption", &format!("{url}/preemptions/{}", record.id))?;
        terminal::entry("queues then", &format!("{url}/?at={}", record.seq - 1))?;
    }
    terminal::entry("Swagger UI", &format!("{url}/docs"))
}

fn node(number: usize) -> Node {
    Node::numbered(number, sim::gpus(GPUS_PER_NODE))
}

/// Heartbeats until the node has nothing left to tell. Returns whether it killed anything.
async fn report(client: &Client, node: &mut Node, now: Time) -> anyhow::Result<bool> {
    let mut killed = false;
    loop {
        let heartbeat = node.heartbeat(now);
        let orders = client.heartbeat(&node.id, &heartbeat).await?;
        node.obey(&orders, now);
        killed |= !orders.kill.is_empty();
        if !node.has_news(now) {
            return Ok(killed);
        }
    }
}
