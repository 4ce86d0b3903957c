//! The Expire step: giving up on silent nodes, and on containers that do not start or do not die.

use imbl::OrdMap;

use super::stop::stop;
use crate::cluster::{
    DropCause, EndCause, Event, Name, NodeKey, RemovalCause, Seq, Time, Timeout, Transaction,
};

pub fn expire(tx: &mut Transaction, silent: &[Name]) {
    let mut nodes: Vec<_> = silent.iter().filter_map(|id| tx.node_key(id)).collect();
    nodes.sort_by_key(|&node| tx.nodes[node].seq);
    nodes.dedup();
    for node in nodes {
        tx.remove_node(node, RemovalCause::Timeout);
    }

    let config = tx.config.clone();
    let now = tx.now;
    while let Some((node, seq)) = overdue(&tx.index.unreported, config.start_timeout, now) {
        tx.end_container(node, seq, EndCause::StartTimeout, None);
    }
    while let Some((node, seq)) = overdue(&tx.index.dying, config.kill_timeout, now) {
        mark_stuck(tx, node, seq);
    }
    stop(tx);
    tx.remove_vacant_queues();
}

fn overdue(
    waits: &OrdMap<(Time, Seq), NodeKey>,
    timeout: Timeout,
    now: Time,
) -> Option<(NodeKey, Seq)> {
    let &((since, seq), node) = waits.get_min()?;
    timeout.has_passed(since, now).then_some((node, seq))
}

fn mark_stuck(tx: &mut Transaction, node: NodeKey, seq: Seq) {
    let container = tx.container_at(node, seq);
    let record = container.preemption().map(|id| &tx.preemptions[&id]);
    let claim = record.and_then(|record| tx.claim(record.claim)).cloned();
    tx.record(Event::ContainerStuck(tx.container_ref(node, seq)));
    if let Some(claim) = claim {
        tx.drop_claim(&claim, DropCause::VictimStuck);
    }
}
