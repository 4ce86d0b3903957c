//! Choosing among the sets of different nodes, and of different locality levels.

use crate::cluster::{Cluster, Level, NodeKey, Pass, Request, Seq};
use crate::planner::policy::cost::Cost;
use crate::planner::policy::preemption::{Selection, VictimSet};

/// A node at a cost, or at a lower bound on it. Equal costs go to the node that joined first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RankedNode {
    pub cost: Cost,
    joined: Seq,
    pub node: NodeKey,
}

impl RankedNode {
    pub fn new(cluster: &Cluster, node: NodeKey, cost: Cost) -> Self {
        Self { cost, joined: cluster.nodes[node].seq, node }
    }

    pub fn at(self, cost: Cost) -> Self {
        Self { cost, ..self }
    }
}

/// The cheapest set that a search of one locality level has found so far.
#[derive(Default)]
pub struct Best {
    found: Option<(RankedNode, VictimSet)>,
    /// The least that a set could cost which the solver missed for want of steps.
    least_missed: Option<Cost>,
}

impl Best {
    pub fn cost(&self) -> Option<Cost> {
        self.found.as_ref().map(|(best, _)| best.cost)
    }

    pub fn loses_to(&self, rival: &RankedNode) -> bool {
        self.found.as_ref().is_none_or(|(best, _)| rival < best)
    }

    pub fn consider(&mut self, cluster: &Cluster, set: VictimSet) {
        let rank = RankedNode::new(cluster, set.node, set.cost);
        if self.loses_to(&rank) {
            self.found = Some((rank, set));
        }
    }

    pub fn note_missed(&mut self, lower_bound: Option<Cost>) {
        self.least_missed = self.least_missed.into_iter().chain(lower_bound).min();
    }
}

/// Searches the request's locality levels from the tightest out. A wider level wins only if the
/// tighter ones have no victims, or if it kills fewer masters (YARN-7655).
pub fn over_levels(
    cluster: &Cluster,
    request: &Request,
    pass: Pass,
    mut search: impl FnMut(Level) -> Best,
) -> Option<Selection> {
    let mut selection: Option<Selection> = None;
    for &level in request.spec.locality.levels() {
        let masters = selection.as_ref().map_or(u32::MAX, |tighter| tighter.choice.masters);
        if masters == 0 {
            break;
        }
        let Best { found, least_missed } = search(level);
        if let Some((_, set)) = found.filter(|(_, set)| set.cost.masters < masters) {
            let optimal = least_missed.is_none_or(|missed| set.cost <= missed);
            selection = Some(Selection::new(cluster, request, level, set, Some(pass), optimal));
        }
    }
    selection
}
