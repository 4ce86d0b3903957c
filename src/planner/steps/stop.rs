//! The part of the Expire step that warns, and then kills, the containers that must stop though
//! they are no victims. One that is already leaving keeps its own cause and deadline.

use crate::cluster::event::{ContainerRef, DrainWarned, StopWarned};
use crate::cluster::{
    Cluster, Container, Event, KillCause, NodeKey, Phase, Seq, Time, Transaction,
};

pub fn stop(tx: &mut Transaction) {
    let on_node = |node| tx.nodes[node].containers.iter().map(move |container| (node, container));
    for (node, seq) in running(tx.draining_nodes().flat_map(on_node)) {
        warn(tx, node, seq, KillCause::Drained);
    }
    while let Some(&((_, seq), node)) = tx.index.limited.get_min().filter(|it| it.0.0 <= tx.now) {
        warn(tx, node, seq, KillCause::TimeLimit);
    }
    let of_broken_gangs = tx.index.broken_gangs.values().flat_map(|&app| tx.gang_containers(app));
    for (node, seq) in running(of_broken_gangs) {
        warn(tx, node, seq, KillCause::Gang);
    }
    while let Some(&((_, seq), node)) = tx.index.stopping.get_min().filter(|it| it.0.0 <= tx.now) {
        let cause = tx.container_at(node, seq).stop_cause().expect("the container is warned");
        tx.order_kill(node, seq, cause);
    }
}

fn running<'a>(containers: impl Iterator<Item = (NodeKey, &'a Container)>) -> Vec<(NodeKey, Seq)> {
    let running = containers.filter(|(_, container)| container.phase == Phase::Running);
    running.map(|(node, container)| (node, container.seq)).collect()
}

fn warn(tx: &mut Transaction, node: NodeKey, seq: Seq, cause: KillCause) {
    let kill_at = grace_ends_at(tx, tx.container_at(node, seq), tx.now);
    let ContainerRef { container, node, app } = tx.container_ref(node, seq);
    tx.record(match app {
        Some(app) if cause != KillCause::Drained => {
            Event::StopWarned(StopWarned { container, node, app, cause, kill_at })
        }
        app => Event::DrainWarned(DrainWarned { container, node, app, kill_at }),
    });
}

fn grace_ends_at(cluster: &Cluster, container: &Container, now: Time) -> Time {
    let queue = container.app().map_or(cluster.root(), |app| cluster.apps[app].queue);
    now + cluster.queues[queue].settings.grace
}
