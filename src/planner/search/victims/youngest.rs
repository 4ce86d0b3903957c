//! The usual choice of victims, as a baseline for the simulator: the youngest, until there is room.

use super::fast::candidates::Depth;
use super::node_problem::Problem;
use super::{PreemptionRequest, RankedNode, Search, Selection};
use crate::cluster::{Cluster, NodeKey};

impl Search {
    /// Goes through the cluster from the youngest container up, under the same floors, and stops at
    /// the first node to have enough.
    pub fn youngest(
        &mut self,
        cluster: &Cluster,
        preemption: &PreemptionRequest,
    ) -> Option<Selection> {
        let (depths, locality) =
            (self.supply.fruitful(cluster, preemption), &preemption.request.spec.locality);
        self.supply.heed_growth(cluster, preemption.request.app, depths.iter().next()?);
        let problem = Problem::new(cluster, preemption, depths, self.pass);
        let mut on_node = |node: NodeKey| {
            let offers = self.supply.appraiser.offers(cluster, node, Depth::All);
            let (cost, victims) = problem.take_youngest(node, offers)?;
            let containers = &cluster.nodes[node].containers;
            let oldest = victims.iter().map(|&victim| containers[victim].started_at).min()?;
            let joined = cluster.nodes[node].seq;
            Some((
                (std::cmp::Reverse(oldest), joined),
                (RankedNode { cost, joined, node }, victims),
            ))
        };
        locality.levels().iter().find_map(|&level| {
            let all = || cluster.index.nodes.values().copied().collect();
            let nodes = cluster.nodes_within(locality, level).unwrap_or_else(all);
            let (_, best) =
                nodes.into_iter().filter_map(&mut on_node).min_by_key(|(rank, _)| *rank)?;
            Some(Selection::new(cluster, preemption.request, level, best, Some(self.pass), false))
        })
    }
}
