//! Choosing among the sets of different nodes, locality levels and passes.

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

/// What the search of one pass has found.
pub struct Answer {
    pub selection: Option<Selection>,
    /// The solver ran out of steps at a level where it found nothing, so there may be a set there.
    pub gave_up: bool,
}

impl Answer {
    pub fn of(selection: Option<Selection>) -> Self {
        Self { selection, gave_up: false }
    }
}

/// Takes the first pass that has a set. That is not known to be optimal if an earlier one gave up.
pub fn first_found(passes: impl IntoIterator<Item = Answer>) -> Option<Selection> {
    let mut gave_up = false;
    passes.into_iter().find_map(|answer| {
        gave_up |= answer.gave_up;
        let mut selection = answer.selection?;
        selection.choice.optimal &= !gave_up;
        Some(selection)
    })
}

/// Searches the request's locality levels from the tightest out. A wider level wins only if the
/// tighter ones have no victims, or if it kills fewer masters (YARN-7655).
pub fn over_levels(
    cluster: &Cluster,
    request: &Request,
    pass: Pass,
    mut search: impl FnMut(Level) -> Best,
) -> Answer {
    let mut selection: Option<Selection> = None;
    let mut gave_up = false;
    for &level in request.spec.locality.levels() {
        let masters = selection.as_ref().map_or(u32::MAX, |tighter| tighter.choice.masters);
        if masters == 0 {
            break;
        }
        let Best { found, least_missed } = search(level);
        gave_up |= found.is_none() && least_missed.is_some();
        if let Some((_, set)) = found.filter(|(_, set)| set.cost.masters < masters) {
            let optimal = least_missed.is_none_or(|missed| set.cost <= missed);
            selection = Some(Selection::new(cluster, request, level, set, Some(pass), optimal));
        }
    }
    Answer { selection, gave_up }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::Name;
    use crate::planner::tests::support::harness::Harness;

    #[test]
    fn a_set_is_not_called_optimal_if_an_earlier_pass_ran_out_of_steps() {
        let mut harness = Harness::new(json!({"queues": {"root.a": {}}}));
        harness.heartbeat("n", json!({"capacity": {"gpu": 1}, "containers": []}));
        harness.app("app", "root.a");
        harness.request("app", "main", json!({"resources": {"gpu": 1}, "count": 1}));
        let cluster = &harness.cluster;
        let node = cluster.node_key(&Name::known("n")).unwrap();
        let (_, request) = cluster.requests.iter().next().unwrap();

        let is_optimal = |least_missed| {
            let nothing = |_| Best { found: None, least_missed };
            let a_set = |_| {
                let mut best = Best::default();
                best.consider(cluster, VictimSet { node, victims: vec![], cost: Cost::default() });
                best
            };
            let first = over_levels(cluster, request, Pass::KeepFloors, nothing);
            let second = over_levels(cluster, request, Pass::WaiveApps, a_set);
            first_found([first, second]).unwrap().choice.optimal
        };
        assert!(is_optimal(None));
        assert!(!is_optimal(Some(Cost::default())));
    }
}
