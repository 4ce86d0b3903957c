//! The part of the Expire step that warns, and then kills, the containers of draining nodes.

use crate::cluster::event::DrainWarned;
use crate::cluster::{Event, KillCause, Phase, Transaction};

/// A container that is already leaving keeps its own cause and deadline.
pub fn drain(tx: &mut Transaction) {
    for node in tx.draining_nodes().collect::<Vec<_>>() {
        for seq in tx.nodes[node].containers.iter().map(|it| it.seq).collect::<Vec<_>>() {
            let container = tx.container_at(node, seq);
            if container.phase == Phase::Running {
                let queue = container.app().map_or(tx.root(), |app| tx.apps[app].queue);
                tx.record(Event::DrainWarned(DrainWarned {
                    container: container.id.clone(),
                    node: tx.nodes[node].id.clone(),
                    app: tx.app_id(container).cloned(),
                    kill_at: tx.now + tx.queues[queue].settings.grace,
                }));
            }
            let phase = &tx.container_at(node, seq).phase;
            if matches!(phase, Phase::Stopping { kill_at, .. } if *kill_at <= tx.now) {
                tx.order_kill(node, seq, KillCause::Drained);
            }
        }
    }
}
