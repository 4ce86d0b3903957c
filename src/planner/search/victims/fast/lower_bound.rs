//! What can be said about a node's cost for one ask without solving it.

use super::candidate_cache::{NodeCandidates, Rest};
use super::pools::PoolEntry;
use crate::cluster::NodeKey;
use crate::planner::policy::cost::Cost;
use crate::planner::search::victims::node_problem::{Need, NodeProblem, SLACK};
use crate::planner::search::victims::set_cover;

/// This is false if the claimant may take from the entry's pool alone, and that has too little.
pub fn may_suffice(problem: &NodeProblem, entry: &PoolEntry) -> bool {
    let is_enough = |need: Need| {
        entry.fraction * problem.cluster.capacity[need.kind] as f64 * SLACK >= need.amount as f64
    };
    let has_other_pools = problem.depths.iter().nth(1).is_some();
    has_other_pools || problem.needs(entry.rank.node).all(is_enough)
}

/// A cost that no legal set on the node undercuts, or `None` if there is certainly no set.
///
/// Freeing some of a resource loses at least that fraction of the cluster, for as long as its
/// container has at stake. So those with the least time, taken even in part, bound the work.
pub fn lower_bound(
    problem: &NodeProblem,
    node: NodeKey,
    candidates: &NodeCandidates,
) -> Option<Cost> {
    if !problem.could_run_on(node) {
        return None;
    }
    let mut bound = Cost::default();
    for need in problem.needs(node) {
        let mut left = need.amount;
        let mut from_masters = 0;
        let mut resource_seconds = 0.0;
        for candidate in candidates.list.iter().filter(|it| it.size[need.kind] > 0) {
            let taken = problem.loss(candidate).map_or(0, |loss| need.met_by(&loss)).min(left);
            if candidate.cost.masters > 0 {
                from_masters += taken;
                continue;
            }
            resource_seconds += taken as f64 * candidate.seconds_at_stake;
            left -= taken;
            if left == 0 {
                break;
            }
        }
        let fewest = match &candidates.rest {
            Rest::Extremes { .. } if left > from_masters => return None,
            Rest::Extremes { largest, .. } => set_cover::fewest(need.amount, largest[need.kind]),
            Rest::Unseen { seconds_at_stake, .. } => {
                resource_seconds += std::mem::take(&mut left) as f64 * seconds_at_stake;
                1
            }
        };
        bound.masters = bound.masters.max(u32::from(left > 0));
        bound.work = bound.work.max(resource_seconds / problem.cluster.capacity[need.kind] as f64);
        bound.victims = bound.victims.max(fewest);
    }
    // The sum above left masters out, so it bounds no set that holds one.
    if bound.masters > 0 {
        bound.work = 0.0;
    }
    if let Rest::Extremes { least_work, .. } = candidates.rest {
        bound.work = bound.work.max(f64::from(bound.victims) * least_work);
    }
    (bound.victims > 0).then_some(bound)
}
