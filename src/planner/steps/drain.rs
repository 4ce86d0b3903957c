//! Emptying the nodes that are being drained.

use crate::cluster::event::DrainWarned;
use crate::cluster::{Event, Journal, KillCause, Phase};

/// A container that is already leaving keeps its own cause and deadline.
pub fn drain(journal: &mut Journal) {
    for node in journal.draining_nodes().collect::<Vec<_>>() {
        for seq in journal.nodes[node].containers.iter().map(|it| it.seq).collect::<Vec<_>>() {
            let container = journal.container_at(node, seq);
            if container.phase == Phase::Running {
                let queue = container.app().map_or(journal.root(), |app| journal.apps[app].queue);
                journal.record(Event::DrainWarned(DrainWarned {
                    container: container.id.clone(),
                    node: journal.nodes[node].id.clone(),
                    app: journal.app_id(container).cloned(),
                    kill_at: journal.now + journal.queues[queue].settings.grace,
                }));
            }
            let phase = &journal.container_at(node, seq).phase;
            if matches!(phase, Phase::Draining { kill_at, .. } if *kill_at <= journal.now) {
                journal.order_kill(node, seq, KillCause::Drained);
            }
        }
    }
}
