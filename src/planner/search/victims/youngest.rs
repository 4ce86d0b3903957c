//! The usual choice of victims, as a baseline for the simulator: the youngest, until there is room.

use super::fast::candidates::Depth;
use super::node_problem::Problem;
use super::{Candidate, Search, Selection, Want};
use crate::cluster::{Cluster, NodeKey};

impl Search {
    /// Goes through the cluster from the youngest container up, under the same floors, and stops at
    /// the first node to have enough.
    pub fn youngest(&mut self, cluster: &Cluster, want: &Want) -> Option<Selection> {
        let (forks, locality) = (self.supply.fruitful(cluster, want), &want.request.spec.locality);
        self.supply.heed_growth(cluster, want.request.app, forks.iter().next()?);
        let problem = Problem::new(cluster, want, forks, self.pass);
        let mut on_node = |node: NodeKey| {
            let offers = self.supply.appraiser.offers(cluster, node, Depth::All);
            let (cost, victims) = problem.take_youngest(node, offers)?;
            let containers = &cluster.nodes[node].containers;
            let oldest = victims.iter().map(|&victim| containers[victim].started_at).min()?;
            let joined = cluster.nodes[node].seq;
            Some(((std::cmp::Reverse(oldest), joined), (Candidate { cost, joined, node }, victims)))
        };
        locality.levels().iter().find_map(|&level| {
            let all = || cluster.index.nodes.values().copied().collect();
            let nodes = cluster.nodes_within(locality, level).unwrap_or_else(all);
            let (_, best) =
                nodes.into_iter().filter_map(&mut on_node).min_by_key(|(rank, _)| *rank)?;
            Some(Selection::new(cluster, want.request, level, best, Some(self.pass), false))
        })
    }
}
