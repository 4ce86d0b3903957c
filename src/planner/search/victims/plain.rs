//! The plain search: it judges every container and solves every node, and remembers nothing.
//!
//! It needs nothing of the fast path's contract, so it can serve any claim for one unit. It answers
//! auditors' questions about one claim, and it defines what the fast path must answer.

use std::cmp::Reverse;

use super::best::{self, Answer, Best};
use super::candidate::{Ancestry, Candidate};
use super::node_problem::{NodeProblem, StepBudget};
use super::set_cover::Aim;
use crate::cluster::{Cluster, Level, Node, NodeKey, Seq};
use crate::planner::policy::eligibility::Eligibility;
use crate::planner::policy::preemption::{PreemptionRequest, Selection, VictimSet};

pub struct PlainSearch<'a> {
    problem: NodeProblem<'a>,
    eligibility: Eligibility,
    left_out: Option<Seq>,
    budget: StepBudget,
}

impl<'a> PlainSearch<'a> {
    pub fn new(
        cluster: &'a Cluster,
        preemption: &'a PreemptionRequest<'a>,
        eligibility: Eligibility,
    ) -> Self {
        let problem = NodeProblem::new(cluster, preemption, preemption.causes, eligibility.pass);
        Self { problem, eligibility, left_out: None, budget: StepBudget::default() }
    }

    /// The most work that a search takes apart from solving, which is to judge every container.
    pub fn steps(cluster: &Cluster) -> u64 {
        10 * (cluster.nodes.len() + cluster.index.containers) as u64
    }

    /// Leaves one container out of the search.
    pub fn without(self, container: Seq) -> Self {
        Self { left_out: Some(container), ..self }
    }

    pub fn cheapest(mut self) -> Answer {
        let NodeProblem { cluster, preemption, .. } = self.problem;
        best::over_levels(cluster, preemption.request, self.eligibility.pass, |level| {
            let mut best = Best::default();
            for node in self.nodes_at(level) {
                let aim = best.cost().map_or(Aim::Cheapest, Aim::Within);
                let solved =
                    self.problem.solve(node, &self.candidates(node), aim, &mut self.budget);
                best.note_missed((!solved.is_proven).then(Default::default));
                if let Some(set) = solved.set {
                    best.consider(cluster, set);
                }
            }
            best
        })
    }

    /// Goes through the cluster from the youngest container up, under the same floors, and stops at
    /// the first node to have enough.
    pub fn youngest(self) -> Option<Selection> {
        let NodeProblem { cluster, preemption, .. } = self.problem;
        let on_node = |node| self.problem.take_youngest(node, &self.candidates(node));
        let rank = |set: &VictimSet| {
            let node = &cluster.nodes[set.node];
            let oldest = set.positions.iter().map(|&at| node.containers[at].started_at).min();
            (Reverse(oldest), node.seq)
        };
        preemption.request.spec.locality.levels().iter().find_map(|&level| {
            let sets = self.nodes_at(level).into_iter().filter_map(on_node);
            let set = sets.filter(|set| !set.positions.is_empty()).min_by_key(rank)?;
            let pass = Some(self.eligibility.pass);
            Some(Selection::new(cluster, preemption.request, level, set, pass, false))
        })
    }

    /// Whether a node that the unit could run on has any legal set of victims.
    pub fn has_victims_on(&mut self, node: NodeKey) -> bool {
        self.problem.solve(node, &self.candidates(node), Aim::Any, &mut self.budget).set.is_some()
    }

    fn nodes_at(&self, level: Level) -> Vec<NodeKey> {
        let NodeProblem { cluster, preemption, .. } = self.problem;
        let all = || cluster.index.nodes.values().copied().collect();
        let (ask, locality) = (&preemption.request.ask, &preemption.request.spec.locality);
        let mut nodes = cluster.nodes_within(locality, level).unwrap_or_else(all);
        let could_run_on = |node: &Node| ask.fits_in(&node.capacity) && node.suits(locality);
        nodes.retain(|&node| could_run_on(&cluster.nodes[node]));
        nodes
    }

    fn candidates(&self, node: NodeKey) -> Vec<Candidate> {
        let NodeProblem { cluster, preemption, .. } = self.problem;
        let youngest_first = cluster.nodes[node].containers.iter().enumerate().rev();
        let others = youngest_first.filter(|(_, container)| Some(container.seq) != self.left_out);
        let candidates = others.filter_map(|(position, container)| {
            let app = self.eligibility.judge(cluster, preemption, container).ok()?.app;
            let ancestry = Ancestry::of(cluster, app);
            Some(Candidate::new(cluster, self.eligibility.now, position, container, app, ancestry))
        });
        candidates.collect()
    }
}
