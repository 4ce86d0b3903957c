//! The plain search: it judges every container and solves every node, and remembers nothing.
//!
//! It needs nothing of the fast path's contract, so it can serve any claim. It answers
//! auditors' questions about one claim, and it defines what the fast path must answer.

use std::cmp::Reverse;

use super::best::{self, Answer, Best};
use super::candidate::{Ancestry, Appraiser, Candidate};
use super::gang::{self, Source};
use super::node_problem::{NodeProblem, Solved, StepBudget};
use super::set_cover::Aim;
use crate::cluster::{Cluster, Level, Node, NodeKey, Role, Seq};
use crate::planner::policy::cost::Cost;
use crate::planner::policy::eligibility::Eligibility;
use crate::planner::policy::floors::Loss;
use crate::planner::policy::ledger;
use crate::planner::policy::preemption::{PreemptionRequest, Selection, Spot, VictimSet};

pub struct PlainSearch<'a> {
    problem: NodeProblem<'a>,
    appraiser: Appraiser,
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
        Self {
            problem,
            appraiser: Appraiser::new(eligibility),
            left_out: None,
            budget: StepBudget::default(),
        }
    }

    /// The most work that a search takes apart from solving, which is to judge every container.
    pub fn steps(cluster: &Cluster) -> u64 {
        10 * (cluster.nodes.len() + cluster.index.containers) as u64
    }

    /// Leaves one container out of the search, and any gang that would take it along.
    pub fn without(self, container: Seq) -> Self {
        Self { left_out: Some(container), ..self }
    }

    pub fn cheapest(mut self) -> Answer {
        let NodeProblem { cluster, preemption, .. } = self.problem;
        if preemption.request.role == Role::Lead {
            let pass = self.appraiser.eligibility.pass;
            return gang::claim(cluster, preemption, pass, &mut self, &mut StepBudget::default());
        }
        best::over_levels(cluster, preemption.request, self.appraiser.eligibility.pass, |level| {
            let mut best = Best::default();
            for node in self.nodes_at(level) {
                let aim = best.cost().map_or(Aim::Cheapest, Aim::Within);
                let candidates = self.candidates(node);
                let solved = self.problem.solve(node, &candidates, aim, &mut self.budget);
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
    ///
    /// A gang has no such baseline, and gets the cheapest.
    pub fn youngest(mut self) -> Option<Selection> {
        let NodeProblem { cluster, preemption, .. } = self.problem;
        if preemption.request.role == Role::Lead {
            return self.cheapest().selection;
        }
        let problem = self.problem;
        let rank = |set: &VictimSet| {
            let starts = set
                .victims
                .iter()
                .map(|&((on, at), _)| cluster.nodes[on].containers[at].started_at);
            (Reverse(starts.min()), cluster.nodes[set.node].seq)
        };
        preemption.request.spec.locality.levels().iter().find_map(|&level| {
            let nodes = self.nodes_at(level).into_iter();
            let sets = nodes.filter_map(|node| problem.take_youngest(node, &self.candidates(node)));
            let set = sets.filter(|set| !set.victims.is_empty()).min_by_key(rank)?;
            let pass = Some(self.appraiser.eligibility.pass);
            Some(Selection::new(cluster, preemption.request, level, set, pass, false))
        })
    }

    /// Whether a node that the unit could run on has any legal set of victims.
    pub fn has_victims_on(&mut self, node: NodeKey) -> bool {
        let candidates = self.candidates(node);
        !self.problem.is_kept_off(node)
            && self.problem.solve(node, &candidates, Aim::Any, &mut self.budget).set.is_some()
    }

    fn nodes_at(&self, level: Level) -> Vec<NodeKey> {
        let NodeProblem { cluster, preemption, .. } = self.problem;
        let all = || cluster.index.nodes.values().copied().collect();
        let (ask, locality) = (&preemption.request.ask, &preemption.request.spec.locality);
        let mut nodes = cluster.nodes_within(locality, level).unwrap_or_else(all);
        let could_run_on = |node: &Node| ask.fits_in(&node.capacity) && node.suits(locality);
        nodes.retain(|&node| could_run_on(&cluster.nodes[node]) && !self.problem.is_kept_off(node));
        nodes
    }

    fn candidates(&mut self, node: NodeKey) -> Vec<Candidate> {
        let NodeProblem { cluster, preemption, .. } = self.problem;
        let eligibility = self.appraiser.eligibility;
        let is_left_out =
            |(node, at): Spot| Some(cluster.nodes[node].containers[at].seq) == self.left_out;
        let youngest_first = cluster.nodes[node].containers.iter().enumerate().rev();
        let candidates = youngest_first.filter_map(|(position, container)| {
            let loss = eligibility.judge_without_floors(cluster, preemption, container).ok()?;
            let ancestry = Ancestry::of(cluster, loss.app);
            let candidate =
                self.appraiser.candidate(cluster, (node, position), loss.app, ancestry)?;
            let loss = Loss { size: candidate.lost_size(), ..loss };
            let takes_left_out = is_left_out(candidate.spot)
                || candidate
                    .gang
                    .iter()
                    .any(|it| self.left_out.is_some() && it.spots().any(is_left_out));
            let broken = ledger::broken(cluster, &[loss], &preemption.allowances, eligibility.pass);
            (!takes_left_out && broken.is_empty()).then_some(candidate)
        });
        candidates.collect()
    }
}

impl Source for PlainSearch<'_> {
    fn bound(&mut self, problem: &NodeProblem, node: NodeKey) -> Option<Cost> {
        problem.could_run_on(node).then(Cost::default)
    }

    fn solve(&mut self, problem: &NodeProblem, node: NodeKey, budget: &mut StepBudget) -> Solved {
        problem.solve(node, &self.candidates(node), Aim::Cheapest, budget)
    }
}
