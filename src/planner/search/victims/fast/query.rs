//! One claim's walk along a ranking.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use super::pools::Pools;
use super::ranking::{Ranking, Stage, closely};
use crate::planner::search::scope::Scope;
use crate::planner::search::victims::best::{Best, RankedNode};
use crate::planner::search::victims::node_problem::{NodeProblem, StepBudget};

/// A claim tries this many nodes even on its own terms. The rest are a ranking's waste.
const USUAL_TRIES: usize = 2;
/// Once floors have been in the way on this many nodes, a ranking on looser terms solves its own
/// problem first, so that the claims to come need not find the same.
const BOUND_BY_FLOORS: usize = 3;

/// The search of one locality level for one claim.
pub struct Query<'a> {
    pub scope: Scope<'a>,
    pub best: Best,
}

impl<'a> Query<'a> {
    pub fn new(scope: Scope<'a>) -> Self {
        Self { scope, best: Best::default() }
    }

    /// Goes along a ranking until no node is left that could beat the best set. `loosened` is the
    /// problem on the ranking's terms, unless those are the claim's own.
    ///
    /// Returns false if the terms proved too loose to finish on.
    pub fn walk(
        &mut self,
        ranking: &mut Ranking,
        problem: &NodeProblem,
        loosened: Option<&NodeProblem>,
        pools: &mut Pools,
        budget: &mut StepBudget,
    ) -> bool {
        let ranked_for = loosened.unwrap_or(problem);
        ranking.catch_up(ranked_for, pools);
        // The nodes that are out of the ranking for now, and how each goes back, if at all.
        let mut passed = HashMap::default();
        // The nodes that wait for the solver, each at its bound for this claim.
        let mut hopefuls = BinaryHeap::new();
        let (mut tries, mut bound_by_floors) = (0, 0);
        let any_will_do = pools.candidates.appraiser.eligibility.ignores_protection;
        let is_done = loop {
            if any_will_do && self.best.cost().is_some() {
                break true;
            }
            let is_next = |head: &RankedNode| {
                self.best.loses_to(head) && hopefuls.peek().is_none_or(|Reverse(it)| head < it)
            };
            let until =
                if bound_by_floors < BOUND_BY_FLOORS { Stage::Close } else { Stage::Solved };
            if let Some((head, stage)) = ranking.pop(ranked_for, until, pools, is_next) {
                let is_new = !passed.contains_key(&head.node);
                passed.entry(head.node).or_insert(Some((head, stage)));
                if !is_new
                    || !self.scope.includes(&problem.cluster.nodes[head.node])
                    || problem.is_kept_off(head.node)
                {
                    continue;
                }
                tries += 1;
                let bound = match loosened {
                    None => Some(head),
                    Some(_) if tries > USUAL_TRIES && !ranking.bears_waste() => break false,
                    Some(_) => closely(problem, head, f64::INFINITY, pools),
                };
                hopefuls.extend(bound.map(Reverse));
            } else if let Some(Reverse(next)) = hopefuls.pop()
                && self.best.loses_to(&next)
            {
                // The exact cost of a node that loses is of use only to a ranking that keeps it.
                let limit = self.best.cost().filter(|_| loosened.is_some());
                let generation = pools.changed.generation(next.node);
                let solved = pools.solve(problem, next.node, limit, budget);
                let missed = (!solved.is_proven).then_some(next.cost);
                self.best.note_missed(missed);
                if loosened.is_none() {
                    ranking.least_missed = ranking.least_missed.into_iter().chain(missed).min();
                    let exact = solved.set.as_ref().map(|set| (next.at(set.cost), Stage::Solved));
                    passed.insert(next.node, exact);
                } else if pools.changed.generation(next.node) != generation {
                    passed.insert(next.node, None);
                } else if !solved.binding.is_empty() {
                    let again = passed[&next.node].map(|(rank, _)| (rank, Stage::Close));
                    passed.insert(next.node, again);
                    bound_by_floors += 1;
                }
                solved.set.into_iter().for_each(|set| self.best.consider(problem.cluster, set));
            } else {
                break true;
            }
        };
        // Entries are totally ordered, so the order in which they go back cannot matter.
        passed.into_values().flatten().for_each(|(rank, stage)| ranking.push(rank, stage, pools));
        self.best.note_missed(ranking.least_missed);
        is_done
    }
}
