//! For tests: the same search with nothing shared, bounded or ruled out in advance.

use super::fast::candidates::Offer;
use super::fast::floor_cache::Home;
use super::node_problem::Problem;
use super::{PreemptionRequest, RankedNode, Search, Selection};
use crate::cluster::{Cluster, Level, NodeKey};
use crate::planner::policy::floors::{available, is_protected};

impl Search {
    /// For a request that may run anywhere.
    pub fn plainly(&self, cluster: &Cluster, preemption: &PreemptionRequest) -> Option<Selection> {
        let (pass, appraiser) = (self.pass, &self.supply.appraiser);
        let (now, last) = (appraiser.now, appraiser.last_before_cycle);
        let problem = Problem::new(cluster, preemption, preemption.causes, pass);
        let on_node = |&node: &NodeKey| {
            let containers = cluster.nodes[node].containers.iter().enumerate().rev();
            let offers = containers.filter_map(|(position, container)| {
                let app = available(container, last)?;
                let leaf = cluster.leaf(app);
                (!is_protected(cluster, leaf, container, now)).then(|| {
                    let home = Home { leaf: cluster.apps[app].queue, top: leaf.path[1] };
                    Offer::new(cluster, now, (position, container), app, (home, 0))
                })
            });
            let (cost, victims) = problem.solve_plainly(node, &offers.collect::<Vec<_>>())?;
            Some((RankedNode { cost, joined: cluster.nodes[node].seq, node }, victims))
        };
        let usable = cluster.index.nodes.values().filter(|&&node| problem.could_run_on(node));
        let best = usable.filter_map(on_node).min_by_key(|(best, _)| *best)?;
        Some(Selection::new(cluster, preemption.request, Level::Any, best, Some(pass), true))
    }
}
