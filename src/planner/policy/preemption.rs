//! What the victim search is asked, and what it answers.

use std::iter::once;

use super::cause::Depths;
use super::cost::Cost;
use super::floors::{Allowances, Loss};
use super::room::Overflow;
use crate::cluster::{AppKey, Choice, Cluster, Container, Holds, Level, NodeKey, Pass, Request};

/// One unit of a starved request, or the whole gang that it leads.
pub struct PreemptionRequest<'a> {
    pub request: &'a Request,
    /// The LCA depths at which the request has a cause, and so may take victims.
    pub causes: Depths,
    pub allowances: Allowances,
    /// What the victims must also free inside the request's own queues.
    pub over_max: Vec<Overflow>,
}

impl PreemptionRequest<'_> {
    pub fn has_cause_against(&self, cluster: &Cluster, loss: &Loss) -> bool {
        self.causes.contains(loss.lca_depth)
            && self.allowances[loss.lca_depth].reaches(cluster, loss.app)
    }
}

/// A container's node, and its position among that node's containers.
pub type Spot = (NodeKey, usize);

/// The victims that make room on one node. Those of a gang may be on others too.
pub struct VictimSet {
    pub node: NodeKey,
    /// Each comes with its own part of the cost.
    pub victims: Vec<(Spot, Cost)>,
    pub cost: Cost,
}

/// The victims that were chosen for a unit or a gang, with the account of that choice for the log.
pub struct Selection {
    /// The node of the unit, or of a gang's first member.
    pub node: NodeKey,
    /// This is empty unless the claimant is a gang.
    pub members: Holds,
    victims: Vec<Spot>,
    pub choice: Choice,
}

impl Selection {
    /// A claim needs no victims when containers that are already leaving will make its room.
    pub fn of_nobody(cluster: &Cluster, request: &Request, level: Level, node: NodeKey) -> Self {
        let nobody = VictimSet { node, victims: Vec::new(), cost: Cost::default() };
        Self::new(cluster, request, level, nobody, None, true)
    }

    pub fn new(
        cluster: &Cluster,
        request: &Request,
        level: Level,
        VictimSet { node, victims, cost }: VictimSet,
        pass: Option<Pass>,
        optimal: bool,
    ) -> Self {
        let nodes = match level {
            Level::Node | Level::Rack => cluster.reach(request).count(cluster, level),
            Level::Any => cluster.nodes.len(),
        };
        let choice = Choice {
            locality: level,
            pass,
            optimal,
            victims: cost.victims,
            masters: cost.masters,
            outranking: cost.outranking,
            lost_work: cost.work,
            nodes_considered: nodes as u32,
        };
        let victims = victims.into_iter().map(|(spot, _)| spot).collect();
        Self { node, members: Holds::new(), victims, choice }
    }

    pub fn for_members(self, members: Holds) -> Self {
        Self { members, ..self }
    }

    pub fn pass(&self) -> Pass {
        self.choice.pass.unwrap_or(Pass::KeepFloors)
    }

    pub fn victims<'a>(
        &'a self,
        cluster: &'a Cluster,
    ) -> impl Iterator<Item = (AppKey, &'a Container)> {
        let containers = self.victims.iter().map(|&(node, at)| &cluster.nodes[node].containers[at]);
        containers.map(|victim| (victim.app().expect("a victim has an app"), victim))
    }

    /// The node of each victim, in the same order.
    pub fn victim_nodes(&self) -> impl Iterator<Item = NodeKey> {
        self.victims.iter().map(|&(node, _)| node)
    }

    /// The node of each unit that it is for.
    pub fn nodes(&self) -> impl Iterator<Item = NodeKey> {
        once(self.node).chain(self.members.iter().skip(1).map(|hold| hold.node))
    }
}
