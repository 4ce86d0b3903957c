//! Giving back the grace that passed while a node could not be told of its warnings.

use crate::cluster::log::event::{ContainerRef, GraceExtended};
use crate::cluster::{Cluster, Event, NodeKey, Phase, Seq, Span, Time, Transaction};

/// A container whose grace is running.
pub struct Warning {
    node: NodeKey,
    container: Seq,
    /// When it was warned, or its grace was last extended.
    warned_at: Time,
    pub kill_at: Time,
}

impl Cluster {
    pub fn draining_nodes(&self) -> impl Iterator<Item = NodeKey> {
        let cordons = self.cordons.iter().filter(|(_, it)| it.cordon.drain);
        cordons.filter_map(|(id, _)| self.node_key(id))
    }

    pub fn drain_warnings(&self) -> impl Iterator<Item = Warning> {
        self.draining_nodes().flat_map(|node| {
            self.nodes[node].containers.iter().filter_map(move |container| match container.phase {
                Phase::Draining { warned_at, kill_at } => {
                    Some(Warning { node, container: container.seq, warned_at, kill_at })
                }
                _ => None,
            })
        })
    }

    fn preemption_warnings(&self) -> impl Iterator<Item = Warning> {
        self.claims.values().flat_map(|claim| {
            let warned = self.victims(claim).filter(|it| matches!(it.phase, Phase::Warned(_)));
            warned.map(|victim| Warning {
                node: claim.node,
                container: victim.seq,
                warned_at: claim.warned_at,
                kill_at: claim.kill_at,
            })
        })
    }
}

impl Transaction<'_> {
    /// Moves the deadline of each standing warning by the time that it has `lost`, which is asked
    /// with the time at which the warning was made or last extended.
    pub fn extend_grace(&mut self, lost: impl Fn(Time) -> Span) {
        let warnings: Vec<_> = self.preemption_warnings().chain(self.drain_warnings()).collect();
        for Warning { node, container, warned_at, kill_at } in warnings {
            let lost = lost(warned_at);
            if lost > Span::ZERO {
                let ContainerRef { container, node, app } = self.reference(node, container);
                let kill_at = kill_at + lost;
                self.record(Event::GraceExtended(GraceExtended { container, node, app, kill_at }));
            }
        }
    }
}
