//! The containers of each node that some claimant might take, gathered once for all claimants.

use super::floor_cache::FloorCache;
use crate::cluster::{Amounts, Cluster, Container, NodeKey};
use crate::planner::policy::eligibility::Eligibility;
use crate::planner::search::victims::candidate::Candidate;
use crate::planner::search::victims::node_problem::{NodeProblem, Solved, StepBudget};
use crate::planner::search::victims::set_cover::Aim;

pub struct NodeCandidates {
    /// The candidate with the least time at stake comes first.
    pub list: Vec<Candidate>,
    /// The most that any one candidate holds of each resource.
    pub largest: Amounts,
    pub least_work: f64,
}

pub struct CandidateCache {
    pub eligibility: Eligibility,
    pub floors: FloorCache,
    by_node_slot: Vec<Option<NodeCandidates>>,
}

impl CandidateCache {
    pub fn new(eligibility: Eligibility) -> Self {
        Self { eligibility, floors: FloorCache::new(eligibility.pass), by_node_slot: Vec::new() }
    }

    pub fn of(&mut self, cluster: &Cluster, node: NodeKey) -> &NodeCandidates {
        self.by_node_slot.resize_with(cluster.nodes.slots(), || None);
        let Self { eligibility, floors, by_node_slot } = self;
        by_node_slot[node.slot()].get_or_insert_with(|| gather(cluster, node, eligibility, floors))
    }

    pub fn forget(&mut self, node: NodeKey) {
        if let Some(candidates) = self.by_node_slot.get_mut(node.slot()) {
            *candidates = None;
        }
    }

    /// Solves a node, and remembers which floors were in the way.
    pub fn solve(
        &mut self,
        problem: &NodeProblem,
        node: NodeKey,
        aim: Aim,
        budget: &mut StepBudget,
    ) -> Solved {
        // Gathering again is cheaper than letting the solver find each closed floor by itself.
        if self.floors.have_tightened() {
            self.forget(node);
        }
        let solved = problem.solve(node, &self.of(problem.cluster, node).list, aim, budget);
        for &entity in &solved.binding {
            self.floors.note_binding(problem.cluster, entity);
        }
        solved
    }
}

/// Applies those rules of `Eligibility::judge` that do not depend on the claimant.
fn gather(
    cluster: &Cluster,
    node: NodeKey,
    eligibility: &Eligibility,
    floors: &mut FloorCache,
) -> NodeCandidates {
    let candidate = |(position, container): (usize, &Container)| {
        let app = eligibility.owner(container)?;
        let (ancestry, min_lca_depth) = floors.min_lca_depth(cluster, app, &container.size)?;
        if eligibility.protects(cluster, &cluster.queues[ancestry.leaf], container) {
            return None;
        }
        let candidate =
            Candidate::new(cluster, eligibility.now, position, container, app, ancestry);
        Some(Candidate { min_lca_depth, ..candidate })
    };
    let containers = cluster.nodes[node].containers.iter().enumerate();
    let list: Vec<_> = containers.rev().filter_map(candidate).collect();

    let mut largest = Amounts::default();
    for Candidate { size, .. } in &list {
        size.kinds.into_iter().for_each(|kind| largest[kind] = largest[kind].max(size[kind]));
    }
    let least_work = list.iter().map(|it| it.cost.work).fold(f64::INFINITY, f64::min);
    NodeCandidates { list, largest, least_work }
}
