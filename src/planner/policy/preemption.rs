//! What the victim search is asked, and what it answers.

use super::cause::Depths;
use super::cost::Cost;
use super::floors::Allowances;
use super::room::Overflow;
use crate::cluster::{AppKey, Choice, Cluster, Container, Level, NodeKey, Pass, Request};

/// One unit of a starved request.
pub struct PreemptionRequest<'a> {
    pub request: &'a Request,
    /// The LCA depths at which the request has a cause, and so may take victims.
    pub causes: Depths,
    pub allowances: Allowances,
    /// What the victims must also free inside the request's own queues.
    pub over_max: Vec<Overflow>,
}

/// Some containers of one node.
pub struct VictimSet {
    pub node: NodeKey,
    /// The victims' positions among the node's containers.
    pub positions: Vec<usize>,
    pub cost: Cost,
}

/// The victims that were chosen for a unit, with the account of that choice for the log.
pub struct Selection {
    pub node: NodeKey,
    positions: Vec<usize>,
    pub choice: Choice,
}

impl Selection {
    /// A claim needs no victims when containers that are already leaving will make its room.
    pub fn of_nobody(cluster: &Cluster, request: &Request, level: Level, node: NodeKey) -> Self {
        let nobody = VictimSet { node, positions: Vec::new(), cost: Cost::default() };
        Self::new(cluster, request, level, nobody, None, true)
    }

    pub fn new(
        cluster: &Cluster,
        request: &Request,
        level: Level,
        VictimSet { node, positions, cost }: VictimSet,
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
            outranking: 0,
            lost_work: cost.work,
            nodes_considered: nodes as u32,
        };
        Self { node, positions, choice }
    }

    pub fn pass(&self) -> Pass {
        self.choice.pass.unwrap_or(Pass::KeepFloors)
    }

    pub fn victims<'a>(
        &'a self,
        cluster: &'a Cluster,
    ) -> impl Iterator<Item = (AppKey, &'a Container)> {
        let containers = self.positions.iter().map(|&at| &cluster.nodes[self.node].containers[at]);
        containers.map(|victim| (victim.app().expect("a victim has an app"), victim))
    }
}
