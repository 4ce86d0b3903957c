//! The demo's simulated nodes, which send their heartbeats over HTTP.

use crate::client::Client;
use crate::cluster::Time;
use crate::sim::{self, Node};

pub const GPUS_PER_NODE: u64 = 8;

pub fn node(number: usize) -> Node {
    Node::numbered(number, sim::gpus(GPUS_PER_NODE))
}

/// Sends heartbeats until the node has nothing left to report. Returns whether it killed anything.
pub async fn exchange_heartbeats(
    client: &Client,
    node: &mut Node,
    now: Time,
) -> anyhow::Result<bool> {
    let mut killed = false;
    loop {
        let heartbeat = node.heartbeat(now);
        let orders = client.heartbeat(&node.id, &heartbeat).await?;
        node.obey(&orders, now);
        killed |= !orders.kill.is_empty();
        if !node.needs_heartbeat(now) {
            return Ok(killed);
        }
    }
}
