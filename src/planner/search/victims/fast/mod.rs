//! The fast path: the answers of the plain search, from a few of the nodes.
//!
//! Solving every node for every claim would take minutes on a large cluster. So nodes are ranked by
//! a lower bound on their cost, and one is solved only while it could beat the best set found.
//! Claims that want much the same share one ranking. A cache here may promise too much, which
//! costs time, but never too little.
//!
//! The contract in `docs/internals/victim-search.md` lists what all of this assumes.

mod candidate_cache;
mod floor_cache;
mod lower_bound;
mod over_share;
mod pools;
mod query;
mod ranking;
mod terms;

use std::collections::BTreeSet;

use foldhash::HashMap;

use self::candidate_cache::{CandidateCache, Extent};
use self::lower_bound::{UNDER_ROUNDING, lower_bound};
use self::over_share::OverShareIndex;
use self::pools::Pools;
use self::query::Query;
use self::ranking::Ranking;
use self::terms::Terms;
use super::best::{self, Answer};
use super::gang;
use super::node_problem::{NodeProblem, Solved, StepBudget};
use super::set_cover::Aim;
use crate::cluster::{AppKey, Cluster, Entity, NodeKey, Pass, QueueKey, Role};
use crate::planner::policy::cause::Depths;
use crate::planner::policy::cost::Cost;
use crate::planner::policy::eligibility::Eligibility;
use crate::planner::policy::preemption::PreemptionRequest;
use crate::planner::search::allocated::Allocated;
use crate::planner::search::scope::Scopes;

/// The rankings of one search are cut down to this many entries when they may hold twice as many.
const RANKED_NODES: usize = 1_000_000;

/// All that a node's cost depends on, for the sets whose deepest LCA with the claimant is `queue`.
#[derive(Clone, PartialEq, Eq, Hash)]
struct CacheKey {
    queue: QueueKey,
    depths: Depths,
    /// The child of `queue` that the claimant is under, if other claimants could take from it.
    own: Option<Entity>,
    terms: Terms,
    /// Whether the terms are those of the claims that use the ranking, and not looser ones.
    is_exact: bool,
}

impl CacheKey {
    fn at_grade(&self, grade: usize, pass: Pass) -> Self {
        Self { terms: self.terms.at_grade(grade, pass), is_exact: grade == Terms::LOOSER, ..*self }
    }
}

pub struct FastSearch {
    eligibility: Eligibility,
    over_share: OverShareIndex,
    pools: Pools,
    scopes: Scopes,
    rankings: HashMap<CacheKey, Ranking>,
    /// How many entries the rankings hold, at most.
    ranked: usize,
    /// The entities that have grown over their share, with their depth. Only a claimant from
    /// outside one can gain by that, so the caches are not told until such a claimant comes.
    grown: BTreeSet<(usize, Entity)>,
    /// Until the first claim, the caches are empty and there is nothing to keep up to date.
    is_in_use: bool,
    budget: StepBudget,
}

impl FastSearch {
    pub fn new(eligibility: Eligibility) -> Self {
        Self {
            eligibility,
            over_share: OverShareIndex::new(eligibility),
            pools: Pools::new(eligibility),
            scopes: Scopes::default(),
            rankings: HashMap::default(),
            ranked: 0,
            grown: BTreeSet::new(),
            is_in_use: false,
            budget: StepBudget::default(),
        }
    }

    pub fn steps(&self) -> u64 {
        self.over_share.steps + self.scopes.steps + self.pools.candidates.steps + self.budget.spent
    }

    pub fn cheapest(&mut self, cluster: &Cluster, preemption: &PreemptionRequest) -> Answer {
        self.is_in_use = true;
        let request = preemption.request;
        let depths = self.over_share.depths_with_candidates(cluster, preemption);
        let Some(least_depth) = depths.iter().next() else { return Answer::of(None) };
        self.invalidate_grown(cluster, request.app, least_depth);
        if request.role == Role::Lead {
            let Self { pools, budget, eligibility, .. } = self;
            return gang::claim(
                cluster,
                preemption,
                eligibility.pass,
                &mut pools.candidates,
                budget,
            );
        }
        let problem = NodeProblem::new(cluster, preemption, depths, self.eligibility.pass);
        best::over_levels(cluster, request, self.eligibility.pass, |level| {
            let mut query = Query::new(self.scopes.of(cluster, request, level));
            match query.scope.few_nodes(cluster) {
                // A ranking of the few nodes that one request names is not worth keeping.
                Some(nodes) => {
                    let mut ranking = Ranking::of_nodes(&problem, nodes, &mut self.pools);
                    query.walk(&mut ranking, &problem, None, &mut self.pools, &mut self.budget);
                }
                None => self.anywhere(&mut query, problem),
            }
            query.best
        })
    }

    /// A bound stays valid as the cycle goes on, because taking victims only tightens floors. Two
    /// things can make a node cheaper: a change on the node, and growth of a victim's app or queue.
    pub fn note_change(&mut self, cluster: &Cluster, allocated: &Allocated) {
        if !self.is_in_use {
            return;
        }
        let &Allocated { nodes, app, before, victims } = allocated;
        nodes.iter().for_each(|&node| self.pools.invalidate_node(node));
        for &app in victims.iter().chain([&app]).filter(|_| cluster.index.gang_members > 0) {
            if let Some(gang) = self.pools.candidates.appraiser.forget_gang(app) {
                gang.spots().for_each(|(node, _)| self.pools.invalidate_node(node));
            }
        }
        for ((entity, before), depth) in cluster.branch(app, 0).zip(before).zip(1..) {
            let fair = cluster.fair_share(entity);
            let settled = &cluster.load(entity).settled;
            if fair.is_above(settled) && fair.counted.any(|kind| settled[kind] > before[kind]) {
                self.grown.insert((depth, entity));
                self.over_share.note_growth(cluster, app, fair.is_above(before));
            }
        }
    }

    /// Catches up with the growth that a claimant at `lca_depth` or deeper could gain by.
    fn invalidate_grown(&mut self, cluster: &Cluster, claimant: AppKey, lca_depth: usize) {
        let lca = cluster.leaf(claimant).path[lca_depth];
        let is_below_lca = |&(depth, entity): &(usize, Entity)| {
            depth > lca_depth && cluster.queue_of(entity).path[lca_depth] == lca
        };
        let grown: Vec<_> = self.grown.extract_if(.., is_below_lca).collect();
        // The deepest go first, since a queue copies up what its children have copied to it.
        for (_, entity) in grown.into_iter().rev() {
            if !self.pools.candidates.floors.invalidate(entity) {
                continue;
            }
            match entity {
                Entity::App(app) => {
                    let nodes = cluster.apps[app].containers.values();
                    nodes.for_each(|&node| self.pools.invalidate_node(node));
                }
                Entity::Queue(queue) => {
                    self.pools.copy_up(cluster, queue);
                    // A deeper ranking may mix in victims from this queue without reading its pool.
                    self.rankings.retain(|key, _| key.queue == cluster.root());
                }
            }
        }
    }

    /// Searches all nodes, with one ranking for each LCA depth. Each ranking answers for the sets
    /// whose deepest victim is at its depth. A deep one is shared by few claims, but is small.
    fn anywhere(&mut self, query: &mut Query, mut problem: NodeProblem) {
        let NodeProblem { cluster, depths, over_max, .. } = problem;
        // A set that frees nothing under an overfull queue is of no use.
        let overfull = over_max.iter().map(|over| cluster.queues[over.queue].depth());
        let least_depth = overfull.max().unwrap_or(0);
        for lca_depth in depths.iter().filter(|&lca_depth| lca_depth >= least_depth) {
            if self.ranked > 2 * RANKED_NODES {
                self.make_room();
            }
            problem.depths = depths.down_to(lca_depth);
            let key = self.cache_key(&problem, lca_depth);
            self.walk_rankings(query, &problem, &key);
        }
    }

    /// Drops the rankings that have fallen behind, and all of them if that is not enough.
    fn make_room(&mut self) {
        self.rankings.retain(|_, ranking| ranking.is_worth_catching_up(&self.pools));
        self.ranked = self.rankings.values().map(Ranking::size).sum();
        if self.ranked > RANKED_NODES {
            self.rankings.clear();
            self.ranked = 0;
        }
    }

    /// Starts from the closest ranking that there is for a claim, and makes closer ones for as long
    /// as they prove too loose.
    fn walk_rankings(&mut self, query: &mut Query, problem: &NodeProblem, exact: &CacheKey) {
        let Self { rankings, pools, budget, ranked, .. } = self;
        let at_grade = |grade| exact.at_grade(grade, self.eligibility.pass);
        let is_fresh = |&grade: &usize| {
            rankings.get(&at_grade(grade)).is_some_and(|it| it.is_worth_catching_up(pools))
        };
        let closest = (1..=Terms::LOOSER).rev().find(is_fresh).unwrap_or(0);
        pools.candidates.steps += 12;
        let mut too_loose: Option<CacheKey> = None;
        for key in (closest..=Terms::LOOSER).map(at_grade) {
            if too_loose.as_ref() == Some(&key) {
                continue;
            }
            let steps_before = pools.candidates.steps + budget.spent;
            if let Some(looser) = &too_loose {
                let closer = rankings[looser].for_closer_terms(pools);
                *ranked += closer.size();
                rankings.insert(key.clone(), closer);
            }
            let ranking =
                rankings.entry(key.clone()).or_insert_with(|| Ranking::of_pool(key.queue));
            let size_before = ranking.size();
            let loosened = (!key.is_exact).then(|| key.terms.apply_to(*problem));
            let is_done = query.walk(ranking, problem, loosened.as_ref(), pools, budget);
            *ranked += ranking.size().saturating_sub(size_before);
            ranking.worth.get_or_insert(pools.candidates.steps + budget.spent - steps_before);
            if is_done {
                return;
            }
            too_loose = Some(key);
        }
    }

    fn cache_key(&mut self, problem: &NodeProblem, lca_depth: usize) -> CacheKey {
        let NodeProblem { cluster, preemption, depths, .. } = *problem;
        let request = preemption.request;
        let floors = &mut self.pools.candidates.floors;
        let own = cluster.branch(request.app, lca_depth).next();
        let allowances = preemption.allowances[..=lca_depth].iter();
        CacheKey {
            queue: cluster.leaf(request.app).path[lca_depth],
            depths,
            own: own.filter(|&own| floors.is_open_to_others(cluster, own)),
            terms: Terms {
                ask: request.ask.amounts,
                labels: self.scopes.label_set(request),
                allowances: allowances.map(|it| it.in_pass(self.eligibility.pass)).collect(),
                over_max: preemption.over_max.clone(),
            },
            is_exact: true,
        }
    }
}

/// A gang's own victims tighten the floors for it alone, so the cached ones learn nothing from it.
impl gang::Source for CandidateCache {
    fn bound(&mut self, problem: &NodeProblem, node: NodeKey) -> Option<Cost> {
        let bound = lower_bound(problem, node, self.of(problem.cluster, node, Extent::Full))?;
        Some(Cost { work: bound.work * UNDER_ROUNDING, ..bound })
    }

    fn solve(&mut self, problem: &NodeProblem, node: NodeKey, budget: &mut StepBudget) -> Solved {
        let candidates = self.of(problem.cluster, node, Extent::Full);
        problem.solve(node, &candidates.list, Aim::Cheapest, budget)
    }
}
