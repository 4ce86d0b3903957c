//! The fast path: the answers of the plain search, from a few of the nodes.
//!
//! Solving every node for every claim would take minutes on a large cluster. So nodes are ranked by
//! a lower bound on their cost, and one is solved only while it could beat the best set found.
//! Claims that want the same thing share one ranking. A cache here may promise too much, which
//! costs time, but never too little.
//!
//! The contract in `docs/internals/victim-search.md` lists what all of this assumes.

mod candidate_cache;
mod floor_cache;
mod lower_bound;
mod over_share;
mod pools;
mod ranking;

use std::collections::BTreeSet;

use foldhash::HashMap;

use self::over_share::OverShareIndex;
use self::pools::Pools;
use self::ranking::Ranking;
use super::best::{self, Answer, Best};
use super::node_problem::{NodeProblem, StepBudget};
use crate::cluster::{Amounts, AppKey, Cluster, Entity, NodeConstraints, NodeKey, QueueKey};
use crate::planner::policy::cause::Depths;
use crate::planner::policy::eligibility::Eligibility;
use crate::planner::policy::floors::Allowances;
use crate::planner::policy::preemption::PreemptionRequest;
use crate::planner::policy::room::Overflow;
use crate::planner::search::allocated::Allocated;
use crate::planner::search::node_fit::RANKED_NODES;

/// All that a node's cost depends on, for the sets whose deepest LCA with the claimant is `queue`.
#[derive(PartialEq, Eq, Hash)]
struct CacheKey {
    ask: Amounts,
    node_constraints: NodeConstraints,
    queue: QueueKey,
    depths: Depths,
    allowances: Allowances,
    over_max: Vec<Overflow>,
    /// The child of `queue` that the claimant is under, if other claimants could take from it.
    own: Option<Entity>,
}

pub struct FastSearch {
    eligibility: Eligibility,
    over_share: OverShareIndex,
    pools: Pools,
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
            rankings: HashMap::default(),
            ranked: 0,
            grown: BTreeSet::new(),
            is_in_use: false,
            budget: StepBudget::default(),
        }
    }

    pub fn steps(&self) -> u64 {
        self.over_share.steps + self.pools.candidates.steps + self.budget.spent
    }

    pub fn cheapest(&mut self, cluster: &Cluster, preemption: &PreemptionRequest) -> Answer {
        self.is_in_use = true;
        let request = preemption.request;
        let depths = self.over_share.depths_with_candidates(cluster, preemption);
        let Some(least_depth) = depths.iter().next() else { return Answer::of(None) };
        self.invalidate_grown(cluster, request.app, least_depth);
        let pass = self.eligibility.pass;
        best::over_levels(cluster, request, pass, |level| {
            match cluster.nodes_within(&request.spec.locality, level) {
                Some(nodes) => {
                    self.among(&NodeProblem::new(cluster, preemption, depths, pass), nodes)
                }
                None => self.anywhere(cluster, preemption, depths),
            }
        })
    }

    /// A bound stays valid as the cycle goes on, because taking victims only tightens floors. Two
    /// things can make a node cheaper: a change on the node, and growth of a victim's app or queue.
    pub fn note_change(&mut self, cluster: &Cluster, &Allocated { node, app, before }: &Allocated) {
        if !self.is_in_use {
            return;
        }
        self.pools.invalidate_node(node);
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
            if !self.pools.candidates.floors.invalidate(cluster, entity) {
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

    /// Searches the nodes or racks that a request names. Such a ranking is not worth keeping.
    fn among(&mut self, problem: &NodeProblem, nodes: Vec<NodeKey>) -> Best {
        let mut best = Best::default();
        let mut ranking = Ranking::of_nodes(problem, nodes, &mut self.pools);
        ranking.improve(&mut best, problem, &mut self.pools, &mut self.budget);
        best
    }

    /// Searches all nodes, with one ranking for each LCA depth. Each ranking answers for the sets
    /// whose deepest victim is at its depth. A deep one is shared by few claims, but is small.
    fn anywhere(
        &mut self,
        cluster: &Cluster,
        preemption: &PreemptionRequest,
        depths: Depths,
    ) -> Best {
        // A set that frees nothing under an overfull queue is of no use.
        let overfull = preemption.over_max.iter().map(|over| cluster.queues[over.queue].depth());
        let least_depth = overfull.max().unwrap_or(0);
        let mut best = Best::default();
        for lca_depth in depths.iter().filter(|&lca_depth| lca_depth >= least_depth) {
            if self.ranked > RANKED_NODES {
                self.rankings.clear();
                self.ranked = 0;
            }
            let key = self.cache_key(cluster, preemption, depths, lca_depth);
            let problem = NodeProblem::new(cluster, preemption, key.depths, self.eligibility.pass);
            let ranking =
                self.rankings.entry(key).or_insert_with_key(|key| Ranking::of_pool(key.queue));
            let size_before = ranking.size();
            ranking.improve(&mut best, &problem, &mut self.pools, &mut self.budget);
            self.ranked += ranking.size().saturating_sub(size_before);
        }
        best
    }

    fn cache_key(
        &mut self,
        cluster: &Cluster,
        preemption: &PreemptionRequest,
        depths: Depths,
        lca_depth: usize,
    ) -> CacheKey {
        let request = preemption.request;
        let floors = &mut self.pools.candidates.floors;
        let own = cluster.branch(request.app, lca_depth).next();
        let allowances = preemption.allowances[..=lca_depth].iter();
        CacheKey {
            ask: request.ask.amounts,
            node_constraints: request.spec.locality.node_constraints(),
            queue: cluster.leaf(request.app).path[lca_depth],
            depths: depths.down_to(lca_depth),
            allowances: allowances.map(|it| it.in_pass(self.eligibility.pass)).collect(),
            over_max: preemption.over_max.clone(),
            own: own.filter(|&own| floors.is_open_to_others(cluster, own)),
        }
    }
}
