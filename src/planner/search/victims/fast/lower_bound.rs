//! What can be said about a node's cost for one ask without solving it.

use smallvec::SmallVec;

use super::candidate_cache::{Extent, NodeCandidates, Rest};
use super::pools::PoolEntry;
use crate::cluster::NodeKey;
use crate::planner::policy::cost::Cost;
use crate::planner::search::victims::node_problem::{NodeProblem, SLACK};
use crate::planner::search::victims::set_cover;
use crate::planner::search::victims::useful::Need;

/// A sum of work times this is a bound on the same sum, added up in any other order.
pub const UNDER_ROUNDING: f64 = 1.0 - 1e-14;

/// This is false if the claimant may take from the entry's pool alone, and that has too little.
pub fn may_suffice(problem: &NodeProblem, entry: &PoolEntry) -> bool {
    let is_enough = |need: Need| {
        entry.fraction * problem.cluster.capacity[need.kind] as f64 * SLACK >= need.amount as f64
    };
    let has_other_pools = problem.depths.iter().nth(1).is_some();
    has_other_pools || problem.local_needs(entry.rank.node).all(is_enough)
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
    // Where a loosened ask needs nothing, the real one still takes a victim.
    let mut bound = Cost { victims: 1, ..Cost::default() };
    for need in problem.local_needs(node) {
        let mut left = need.amount;
        let mut from_masters = 0;
        let mut is_outranking = false;
        let mut resource_seconds = 0.0;
        for candidate in candidates.list.iter().filter(|it| it.size[need.kind] > 0) {
            let taken = problem.loss(candidate).map_or(0, |loss| need.met_by(&loss)).min(left);
            if candidate.cost.masters > 0 {
                from_masters += taken;
                continue;
            }
            resource_seconds += taken as f64 * candidate.seconds_at_stake;
            is_outranking |= taken > 0 && candidate.cost.outranking > 0;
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
        bound.outranking |=
            u32::from(is_outranking && needs_outranking(problem, &need, candidates));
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
    bound.work.is_finite().then_some(bound)
}

/// Whether the victims that outrank nobody certainly cannot meet a need.
fn needs_outranking(problem: &NodeProblem, need: &Need, candidates: &NodeCandidates) -> bool {
    let lowest = candidates.list.iter().filter(|it| it.cost.outranking == 0);
    let given: u64 = lowest.filter_map(|it| problem.loss(it)).map(|it| need.met_by(&it)).sum();
    candidates.extent() == Extent::Full && given < need.amount
}

/// The least work of any set if there were no floors, where that is quickly found, and else
/// `lower_bound`. This spares the solver, which takes many times as long. The list must be whole.
///
/// A bound of `enough` work is not raised further, which is much quicker.
pub fn close_bound(
    problem: &NodeProblem,
    node: NodeKey,
    candidates: &NodeCandidates,
    enough: f64,
    steps: &mut u64,
) -> Option<Cost> {
    let bound = lower_bound(problem, node, candidates)?;
    let needs: SmallVec<[Need; NEEDS]> = problem.local_needs(node).take(NEEDS).collect();
    if bound.masters > 0 || bound.victims > MOST_VICTIMS || needs.is_empty() {
        return Some(bound);
    }
    let amounts = per_need(&needs, |need| need.amount as f64);
    let fractions = per_need(&needs, |need| 1.0 / problem.cluster.capacity[need.kind] as f64);
    let mut sets = Sets { fractions, least_work: enough, tries_left: TRIES };

    // Taking candidates in their order gives a first set, which rules out most of the others.
    let mut items = SmallVec::<[Item; 32]>::new();
    let (mut left, mut work) = (amounts, 0.0);
    for candidate in candidates.list.iter().filter(|it| it.cost.masters == 0) {
        if candidate.cost.work < sets.least_work
            && let Some(loss) = problem.loss(candidate)
        {
            let gives = per_need(&needs, |need| need.met_by(&loss) as f64);
            let item =
                Item { gives, work: candidate.cost.work, seconds: candidate.seconds_at_stake };
            if item.takes_from(left) != left {
                (left, work) = (item.takes_from(left), work + item.work);
                sets.note(left, work);
            }
            sets.note(item.takes_from(amounts), item.work);
            items.push(item);
        }
    }
    items.retain(|item| item.work < sets.least_work);
    sets.complete(amounts, 0.0, &items);
    *steps += 8 + (candidates.list.len() as u64 + TRIES - sets.tries_left) / 4;
    let work = if sets.tries_left > 0 { sets.least_work } else { 0.0 };
    Some(Cost { work: work.max(bound.work), ..bound })
}

/// Among larger sets the walk would not end, and a fraction of one victim matters little.
const MOST_VICTIMS: u32 = 8;
/// The close bound heeds this many needs. Leaving out the others only lowers it.
const NEEDS: usize = 4;
/// The close bound gives up once it has tried to add an item to a set this often.
const TRIES: u64 = 10_000;

/// Amounts are far below 2^53, so these hold them exactly.
type PerNeed = [f64; NEEDS];

const MET: PerNeed = [0.0; NEEDS];

fn per_need(needs: &[Need], value: impl Fn(&Need) -> f64) -> PerNeed {
    std::array::from_fn(|index| needs.get(index).map(&value).unwrap_or_default())
}

struct Item {
    gives: PerNeed,
    work: f64,
    seconds: f64,
}

impl Item {
    fn takes_from(&self, left: PerNeed) -> PerNeed {
        std::array::from_fn(|need| (left[need] - self.gives[need]).max(0.0))
    }
}

/// A depth-first walk over sets of items, which come in order of time at stake.
struct Sets {
    /// The fraction of the cluster that one unit of each need is.
    fractions: PerNeed,
    least_work: f64,
    tries_left: u64,
}

impl Sets {
    /// Tries the ways to meet what is `left` of the needs, for a set that has `work` so far.
    fn complete(&mut self, left: PerNeed, work: f64, items: &[Item]) {
        let fraction = self.fraction(left);
        for (index, item) in items.iter().enumerate() {
            if self.tries_left == 0 || work + fraction * item.seconds >= self.least_work {
                return;
            }
            self.tries_left -= 1;
            let (then_left, work) = (item.takes_from(left), work + item.work);
            if work < self.least_work && then_left != left {
                self.note(then_left, work);
                self.complete(then_left, work, &items[index + 1..]);
            }
        }
    }

    fn note(&mut self, left: PerNeed, work: f64) {
        if left == MET {
            self.least_work = self.least_work.min(work * UNDER_ROUNDING);
        }
    }

    /// The least fraction of the cluster that any items hold which meet what is `left`.
    fn fraction(&self, left: PerNeed) -> f64 {
        (0..NEEDS).map(|need| left[need] * self.fractions[need]).fold(0.0, f64::max)
    }
}
