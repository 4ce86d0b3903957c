//! Finds the containers that are warned, as victims or for another cause.

use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{Claim, NodeKey, Phase};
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

    /// Whether sparing the victims that a claim still has warned would save none of them, because
    /// their gangs are stopping by now.
    pub fn is_past_recall(&self, claim: &Claim) -> bool {
        let warned = self.victims(claim).filter(|(_, it)| matches!(it.phase, Phase::Warned(_)));
        let mut fates = warned.map(|(_, it)| self.gang_of(it).and_then(|gang| gang.fate()));
        fates.next().flatten().is_some() && fates.all(|fate| fate.is_some())
    }

    /// The warnings of drains, time limits, gangs and cancels.
    pub fn stop_warnings(&self) -> impl Iterator<Item = ActiveWarning> {
        self.index.stopping.iter().filter_map(|(&(_, container), &node)| {
            match self.container_at(node, container).phase {
                Phase::Stopping { warned_at, kill_at, .. } => {
                    Some(ActiveWarning { node, container, warned_at, kill_at })
                }
                _ => None,
            }
        })
    }

    pub(in crate::cluster) fn preemption_warnings(&self) -> impl Iterator<Item = ActiveWarning> {
        self.claims.values().flat_map(|claim| {
            let warned = self.victims(claim).filter(|(_, it)| matches!(it.phase, Phase::Warned(_)));
            warned.map(|(node, victim)| ActiveWarning {
                node,
                container: victim.seq,
                warned_at: claim.warned_at,
                kill_at: claim.kill_at,
            })
        })
    }
}
