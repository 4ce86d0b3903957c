//! Finds the containers that are warned, by a preemption or by a drain.

use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{NodeKey, Phase};
use crate::cluster::types::{Seq, Time};

/// A container whose grace is running.
pub struct ActiveWarning {
    pub node: NodeKey,
    pub container: Seq,
    /// When it was warned, or its grace was last extended.
    pub warned_at: Time,
    pub kill_at: Time,
}

impl Cluster {
    pub fn draining_nodes(&self) -> impl Iterator<Item = NodeKey> {
        let cordons = self.cordons.iter().filter(|(_, it)| it.cordon.drain);
        cordons.filter_map(|(id, _)| self.node_key(id))
    }

    pub fn drain_warnings(&self) -> impl Iterator<Item = ActiveWarning> {
        self.draining_nodes().flat_map(|node| {
            self.nodes[node].containers.iter().filter_map(move |container| match container.phase {
                Phase::Draining { warned_at, kill_at } => {
                    Some(ActiveWarning { node, container: container.seq, warned_at, kill_at })
                }
                _ => None,
            })
        })
    }

    pub(in crate::cluster) fn preemption_warnings(&self) -> impl Iterator<Item = ActiveWarning> {
        self.claims.values().flat_map(|claim| {
            let warned = self.victims(claim).filter(|it| matches!(it.phase, Phase::Warned(_)));
            warned.map(|victim| ActiveWarning {
                node: claim.node,
                container: victim.seq,
                warned_at: claim.warned_at,
                kill_at: claim.kill_at,
            })
        })
    }
}
