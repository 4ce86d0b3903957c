//! The nodes on which a member of a gang could take victims, from the cheapest up.
//!
//! A node is ranked at a lower bound until it comes first, and is solved only then. More victims
//! elsewhere only tighten the floors, so a node's last cost stays a bound until the node changes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::{HashMap, HashSet};

use crate::cluster::{Cluster, Level, NodeKey, Reach, Request};
use crate::planner::policy::cost::Cost;
use crate::planner::policy::preemption::VictimSet;
use crate::planner::search::victims::best::RankedNode;
use crate::planner::search::victims::node_problem::{NodeProblem, Solved, StepBudget};

/// Where the candidates of a node come from.
pub trait Source {
    /// A cost that no set on the node undercuts, or `None` if there is certainly no set.
    fn bound(&mut self, problem: &NodeProblem, node: NodeKey) -> Option<Cost>;
    fn solve(&mut self, problem: &NodeProblem, node: NodeKey, budget: &mut StepBudget) -> Solved;
}

pub struct Ranking {
    reach: Reach,
    /// Each entry holds for one version of its node.
    entries: BinaryHeap<Reverse<(Level, RankedNode, usize)>>,
    /// The nodes that are yet to be ranked, or to be ranked again.
    unranked: Vec<NodeKey>,
    nodes: HashSet<NodeKey>,
    /// This is false once a floor has tied one node to the victims of another, or the solver has run
    /// out of steps.
    pub is_proven: bool,
}

impl Ranking {
    pub fn new(cluster: &Cluster, part: &Request, nodes: &[NodeKey]) -> Self {
        let reach = cluster.reach(part);
        let usable = nodes.iter().copied().filter(|&node| reach.may_run_on(&cluster.nodes[node]));
        let unranked: Vec<_> = usable.collect();
        let nodes = unranked.iter().copied().collect();
        Self { reach, entries: BinaryHeap::new(), unranked, nodes, is_proven: true }
    }

    pub fn note_change(&mut self, node: NodeKey) {
        self.unranked.extend(self.nodes.get(&node));
    }

    /// The cheapest set for the next member but for those of `skipped` cheaper nodes, at the tightest
    /// level that has any.
    pub fn cheapest_but(
        &mut self,
        skipped: usize,
        problem: &NodeProblem,
        source: &mut impl Source,
        budget: &mut StepBudget,
    ) -> Option<(Level, VictimSet)> {
        let (level, mut set) = self.cheapest(problem, source, budget)?;
        let mut cheaper = Vec::new();
        for _ in 0..skipped {
            cheaper.push(set.node);
            set = self.cheapest(problem, source, budget).filter(|next| next.0 == level)?.1;
        }
        self.unranked.extend(cheaper);
        Some((level, set))
    }

    /// Takes the first node out of the ranking.
    fn cheapest(
        &mut self,
        problem: &NodeProblem,
        source: &mut impl Source,
        budget: &mut StepBudget,
    ) -> Option<(Level, VictimSet)> {
        let (cluster, earlier) = (problem.cluster, problem.earlier?);
        self.unranked.sort_unstable();
        self.unranked.dedup();
        for node in self.unranked.drain(..).filter(|&node| !problem.is_kept_off(node)) {
            let Some(bound) = source.bound(problem, node) else { continue };
            let level = self.reach.level_of(&cluster.nodes[node]);
            self.entries.push(Reverse((
                level,
                RankedNode::new(cluster, node, bound),
                earlier.version(node),
            )));
        }

        let mut solved = HashMap::default();
        loop {
            let Reverse((level, rank, version)) = self.entries.pop()?;
            if version != earlier.version(rank.node) {
                continue;
            } else if let Some(set) = solved.remove(&rank.node) {
                return Some((level, set));
            }
            let Solved { set, is_proven, binding } = source.solve(problem, rank.node, budget);
            self.is_proven &= is_proven && (binding.is_empty() || earlier.victims.is_empty());
            if let Some(set) = set {
                self.entries.push(Reverse((level, rank.at(set.cost), version)));
                solved.insert(rank.node, set);
            }
        }
    }
}
