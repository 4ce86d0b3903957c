//! Nodes in order of a lower bound on their cost, for one kind of claim.
//!
//! The node at the head goes through ever closer and dearer estimates: its entry in a pool, a bound
//! from a few of its containers, a bound from all of them, and the exact cost. After each it goes
//! back into the ranking, so a node that cannot win never gets the next one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use super::candidate_cache::Extent;
use super::lower_bound::{lower_bound, may_suffice};
use super::pools::{Cursor, Pools};
use crate::cluster::{NodeKey, QueueKey};
use crate::planner::policy::cost::Cost;
use crate::planner::search::victims::best::{Best, RankedNode};
use crate::planner::search::victims::node_problem::{NodeProblem, StepBudget};
use crate::planner::search::victims::set_cover::Aim;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Estimate {
    /// The cost comes from a pool. Its run is sorted, so it bounds the rest of that run too.
    FromPool(Cursor),
    /// The cost is a bound for this ask, or exact, as long as the node has this generation.
    ForAsk { extent: Extent, generation: u32 },
}

#[derive(Default)]
pub struct Ranking {
    nodes: BinaryHeap<Reverse<(RankedNode, Estimate)>>,
    /// The queue whose pool the nodes are drawn from.
    pool: Option<QueueKey>,
    runs_begun: usize,
    /// How many invalidations a ranking of `root` has caught up with, once it has begun.
    invalidations_seen: Option<usize>,
    /// The least bound of any node on which the solver ran out of steps.
    least_missed: Option<Cost>,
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

    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    /// Works on the head of the ranking until no node is left that could beat `best`.
    pub fn improve(
        &mut self,
        best: &mut Best,
        problem: &NodeProblem,
        pools: &mut Pools,
        budget: &mut StepBudget,
    ) {
        self.catch_up(problem, pools);
        // A search that ignores protection only has to show that some set exists.
        let any_will_do = pools.candidates.eligibility.ignores_protection;
        let aim = if any_will_do { Aim::Any } else { Aim::Cheapest };
        let mut exact: HashMap<NodeKey, Option<RankedNode>> = HashMap::default();
        while !(any_will_do && best.cost().is_some())
            && let Some(&Reverse((head, estimate))) = self.nodes.peek()
            && best.loses_to(&head)
        {
            self.nodes.pop();
            if let Estimate::FromPool(cursor) = estimate {
                self.draw(problem, pools, cursor.next());
            }
            match estimate {
                _ if exact.contains_key(&head.node) => {}
                Estimate::FromPool(_) => self.refine(problem, head, Extent::Partial, pools),
                // A node that has changed since then has come into the ranking again.
                Estimate::ForAsk { generation, .. }
                    if generation != pools.generation(head.node) => {}
                Estimate::ForAsk { extent: Extent::Partial, .. } => {
                    self.refine(problem, head, Extent::Full, pools)
                }
                Estimate::ForAsk { extent: Extent::Full, .. } => {
                    let solved = pools.candidates.solve(problem, head.node, aim, budget);
                    if !solved.is_proven {
                        self.least_missed = self.least_missed.into_iter().chain([head.cost]).min();
                    }
                    exact.insert(head.node, solved.set.as_ref().map(|set| head.at(set.cost)));
                    if let Some(set) = solved.set {
                        best.consider(problem.cluster, set);
                    }
                }
            }
        }
        // Entries are totally ordered, so the order in which they go back cannot matter.
        exact
            .into_values()
            .flatten()
            .for_each(|solved| self.push_for_ask(solved, Extent::Full, pools));
        best.note_missed(self.least_missed);
    }

    /// Adds the nodes that are new, or that may have become cheaper.
    fn catch_up(&mut self, problem: &NodeProblem, pools: &mut Pools) {
        let Some(queue) = self.pool else { return };
        if queue == problem.cluster.root() {
            let seen = self.invalidations_seen.replace(pools.invalidated.len());
            self.add(problem, pools.changed_since(problem.cluster, seen), pools);
        }
        let runs = pools.update(problem.cluster, queue);
        for run in std::mem::replace(&mut self.runs_begun, runs)..runs {
            self.draw(problem, pools, Cursor::start_of(run));
        }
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
        for node in nodes {
            let unknown = RankedNode::new(problem.cluster, node, Cost::default());
            self.refine(problem, unknown, Extent::Partial, pools);
        }
    }

    /// Adds a node at its bound for this ask, unless it certainly has no legal set.
    fn refine(
        &mut self,
        problem: &NodeProblem,
        known: RankedNode,
        extent: Extent,
        pools: &mut Pools,
    ) {
        let candidates = pools.candidates.of(problem.cluster, known.node, extent);
        if let Some(bound) = lower_bound(problem, known.node, candidates) {
            self.push_for_ask(known.at(bound.max(known.cost)), candidates.extent(), pools);
        }
    }

    fn push_for_ask(&mut self, rank: RankedNode, extent: Extent, pools: &Pools) {
        let generation = pools.generation(rank.node);
        self.nodes.push(Reverse((rank, Estimate::ForAsk { extent, generation })));
    }
}
