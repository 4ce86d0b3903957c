//! Nodes in order of a lower bound on their cost, on one set of terms.
//!
//! The node at the head goes through ever closer and dearer estimates. After each it goes back into
//! the ranking, so a node that cannot win never gets the next one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::candidate_cache::Extent;
use super::lower_bound::{UNDER_ROUNDING, close_bound, lower_bound, may_suffice};
use super::pools::{Cursor, Pools};
use crate::cluster::{NodeKey, QueueKey};
use crate::planner::policy::cost::Cost;
use crate::planner::search::victims::best::RankedNode;
use crate::planner::search::victims::node_problem::{NodeProblem, StepBudget};

/// A closer ranking is a copy, which costs as much as a try of one in so many of its nodes.
const COPIES_PER_TRY: usize = 16;
/// About how many steps a ranking spends on each node that has changed.
const STEPS_PER_CHANGE: u64 = 10;

/// How far the estimate of a node has come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// The bound was made on looser terms.
    Stale,
    /// The bound takes fractions of containers, of a few or of all.
    Fractional(Extent),
    /// The bound takes whole containers.
    Close,
    Solved,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Estimate {
    /// The cost comes from a pool. Its run is sorted, so it bounds the rest of that run too.
    FromPool(Cursor),
    /// The cost is a bound on these terms, as long as the node has this generation.
    OfNode { stage: Stage, generation: u32 },
}

type Entry = Reverse<(RankedNode, Estimate)>;

#[derive(Default)]
pub struct Ranking {
    nodes: BinaryHeap<Entry>,
    /// The queue whose pool the nodes are drawn from.
    pool: Option<QueueKey>,
    runs_begun: usize,
    /// How many changes a ranking of `root` has caught up with, once it has begun.
    changes_seen: Option<usize>,
    /// How many entries there were when the void ones were last dropped.
    tidy_size: usize,
    /// How many nodes claims have tried in vain, since the last of them left for closer terms.
    waste: usize,
    /// The steps that its first claim took, which is about what it would cost to make again.
    pub worth: Option<u64>,
    /// The least bound of any node on which the solver ran out of steps.
    pub least_missed: Option<Cost>,
}

impl Ranking {
    pub fn of_pool(queue: QueueKey) -> Self {
        Self { pool: Some(queue), ..Self::default() }
    }

    pub fn of_nodes(problem: &NodeProblem, nodes: Vec<NodeKey>, pools: &mut Pools) -> Self {
        let mut ranking = Self::default();
        ranking.add(problem, nodes, pools);
        ranking
    }

    /// A ranking for closer terms, which starts from all that this one has found.
    pub fn for_closer_terms(&self, pools: &mut Pools) -> Self {
        pools.candidates.steps += self.nodes.len() as u64 / 4;
        let inherit = |&Reverse((rank, estimate)): &Entry| match estimate {
            Estimate::FromPool(_) => Reverse((rank, estimate)),
            Estimate::OfNode { stage, generation } => {
                let is_close = stage >= Stage::Close;
                let stage = if is_close { Stage::Fractional(Extent::Full) } else { Stage::Stale };
                Reverse((rank, Estimate::OfNode { stage, generation }))
            }
        };
        Self { nodes: self.nodes.iter().map(inherit).collect(), waste: 0, worth: None, ..*self }
    }

    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    /// Counts a node that was tried in vain. Returns false once a closer ranking would pay.
    pub fn bears_waste(&mut self) -> bool {
        let is_bearable = self.waste < 4 + self.nodes.len() / COPIES_PER_TRY;
        self.waste = if is_bearable { self.waste + 1 } else { 0 };
        is_bearable
    }

    /// Whether catching up would cost less than starting again from a looser ranking.
    pub fn is_worth_catching_up(&self, pools: &Pools) -> bool {
        let behind = self.changes_seen.map_or(0, |seen| pools.changed.count() - seen);
        Some(behind as u64 * STEPS_PER_CHANGE) <= self.worth
    }

    /// Adds the nodes that are new, or that may have become cheaper.
    pub fn catch_up(&mut self, problem: &NodeProblem, pools: &mut Pools) {
        let Some(queue) = self.pool else { return };
        if problem.cluster.queues[queue].depth() == 0 {
            let seen = self.changes_seen.replace(pools.changed.count());
            self.add(problem, pools.new_to(problem.cluster, seen), pools);
        }
        let runs = pools.update(problem.cluster, queue);
        for run in std::mem::replace(&mut self.runs_begun, runs)..runs {
            self.draw(problem, pools, Cursor::start_of(run));
        }
        if self.nodes.len() > 2 * self.tidy_size {
            self.nodes.retain(|entry| !is_void(entry, pools));
            self.tidy_size = self.nodes.len();
        }
    }

    /// Takes out the first node whose estimate has come as far as `until`, as long as it `is_wanted`.
    pub fn pop(
        &mut self,
        problem: &NodeProblem,
        until: Stage,
        pools: &mut Pools,
        is_wanted: impl Fn(&RankedNode) -> bool,
    ) -> Option<(RankedNode, Stage)> {
        loop {
            let entry @ Reverse((head, estimate)) = *self.nodes.peek()?;
            if !is_wanted(&head) {
                return None;
            }
            self.nodes.pop();
            pools.candidates.steps += 2;
            let stage = match estimate {
                _ if is_void(&entry, pools) => continue,
                Estimate::FromPool(cursor) => {
                    self.draw(problem, pools, cursor.next());
                    Stage::Stale
                }
                Estimate::OfNode { stage, .. } => stage,
            };
            let closer = match stage {
                Stage::Stale => fractionally(problem, head, Extent::Partial, pools),
                Stage::Fractional(Extent::Partial) => {
                    fractionally(problem, head, Extent::Full, pools)
                }
                Stage::Fractional(Extent::Full) => {
                    closely(problem, head, pools).map(|rank| (rank, Stage::Close))
                }
                Stage::Close if until == Stage::Solved => {
                    under_floors(problem, head, pools).map(|rank| (rank, Stage::Solved))
                }
                Stage::Close | Stage::Solved => return Some((head, stage)),
            };
            closer.into_iter().for_each(|(rank, stage)| self.push(rank, stage, pools));
        }
    }

    pub fn push(&mut self, rank: RankedNode, stage: Stage, pools: &Pools) {
        self.nodes.push(entry(rank, stage, pools));
    }

    /// Adds the next node of a run that could be of use.
    fn draw(&mut self, problem: &NodeProblem, pools: &Pools, from: Cursor) {
        let mut entries = self.pool.into_iter().flat_map(|queue| pools.entries(queue, from));
        if let Some((cursor, entry)) = entries.find(|(_, entry)| may_suffice(problem, entry)) {
            self.nodes.push(Reverse((entry.rank, Estimate::FromPool(cursor))));
        }
    }

    fn add(&mut self, problem: &NodeProblem, nodes: Vec<NodeKey>, pools: &mut Pools) {
        self.nodes.reserve(nodes.len());
        self.nodes.extend(nodes.into_iter().filter_map(|node| {
            let unknown = RankedNode::new(problem.cluster, node, Cost::default());
            let (rank, stage) = fractionally(problem, unknown, Extent::Partial, pools)?;
            Some(entry(rank, stage, pools))
        }));
    }
}

fn entry(rank: RankedNode, stage: Stage, pools: &Pools) -> Entry {
    Reverse((rank, Estimate::OfNode { stage, generation: pools.changed.generation(rank.node) }))
}

/// A node that has changed since its entry was made has come into the ranking again.
fn is_void(Reverse((rank, estimate)): &Entry, pools: &Pools) -> bool {
    let current = pools.changed.generation(rank.node);
    matches!(estimate, Estimate::OfNode { generation, .. } if *generation != current)
}

/// This and the next two raise a known bound, or find that the node certainly has no legal set.
fn fractionally(
    problem: &NodeProblem,
    known: RankedNode,
    extent: Extent,
    pools: &mut Pools,
) -> Option<(RankedNode, Stage)> {
    let candidates = pools.candidates.of(problem.cluster, known.node, extent);
    let bound = lower_bound(problem, known.node, candidates)?;
    Some((known.at(bound.max(known.cost)), Stage::Fractional(candidates.extent())))
}

pub fn closely(problem: &NodeProblem, known: RankedNode, pools: &mut Pools) -> Option<RankedNode> {
    let mut steps = 0;
    let candidates = pools.candidates.of(problem.cluster, known.node, Extent::Full);
    let bound = close_bound(problem, known.node, candidates, &mut steps);
    pools.candidates.steps += steps;
    Some(known.at(bound?.max(known.cost)))
}

fn under_floors(problem: &NodeProblem, known: RankedNode, pools: &mut Pools) -> Option<RankedNode> {
    if problem.needs(known.node).next().is_none() {
        return Some(known);
    }
    let mut budget = StepBudget::small();
    let solved = pools.solve(problem, known.node, None, &mut budget);
    pools.candidates.steps += budget.spent;
    if !solved.is_proven {
        return Some(known);
    }
    let cost = solved.set?.cost;
    Some(known.at(known.cost.max(Cost { work: cost.work * UNDER_ROUNDING, ..cost })))
}
