//! What the search is asked, and what it answers.

use super::set_cover::Cost;
use super::{Best, RankedNode};
use crate::cluster::{AppKey, Choice, Cluster, Container, Level, NodeKey, Pass, Request};
use crate::planner::policy::cause::Depths;
use crate::planner::policy::floors::Leeway;
use crate::planner::search::node_fit::Overflow;

/// One unit of a starved request.
pub struct PreemptionRequest<'a> {
    pub request: &'a Request,
    /// The forks against which it has a cause.
    pub causes: Depths,
    pub leeway: Leeway,
    /// What must also be freed inside its own queues.
    pub over_max: Vec<Overflow>,
}

pub struct Selection {
    pub node: NodeKey,
    /// Positions among the node's containers.
    victims: Vec<usize>,
    pub choice: Choice,
}

impl Selection {
    /// For room that containers already leaving will make.
    pub fn of_nobody(cluster: &Cluster, request: &Request, level: Level, node: NodeKey) -> Self {
        let best = (RankedNode { cost: Cost::default(), joined: 0, node }, Vec::new());
        Self::new(cluster, request, level, best, None, true)
    }

    pub(super) fn new(
        cluster: &Cluster,
        request: &Request,
        level: Level,
        (best, victims): Best,
        pass: Option<Pass>,
        optimal: bool,
    ) -> Self {
        let nodes = cluster.nodes_within(&request.spec.locality, level);
        let choice = Choice {
            locality: level,
            pass,
            optimal,
            victims: best.cost.victims,
            masters: best.cost.masters,
            lost_work: best.cost.work,
            nodes_considered: nodes.map_or(cluster.nodes.len(), |nodes| nodes.len()) as u32,
        };
        Self { node: best.node, victims, choice }
    }

    pub fn pass(&self) -> Pass {
        self.choice.pass.unwrap_or(Pass::KeepFloors)
    }

    pub fn victims<'a>(
        &'a self,
        cluster: &'a Cluster,
    ) -> impl Iterator<Item = (AppKey, &'a Container)> {
        let containers = self.victims.iter().map(|&at| &cluster.nodes[self.node].containers[at]);
        containers.map(|victim| (victim.app().expect("a victim has an app"), victim))
    }
}
