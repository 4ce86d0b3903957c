//! Looks for a node that could hold a request when empty.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use imbl::OrdMap;

use crate::cluster::log::Level;
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{Node, NodeKey, Pool, PoolNodes, Request, Watch};
use crate::cluster::types::{Name, Seq};

/// Whether there is such a node, and the changes without which that stays so.
pub struct Finding {
    pub is_met: bool,
    pub watches: Vec<Watch>,
}

impl Finding {
    fn met_through<'a>(nodes: impl IntoIterator<Item = &'a Name>) -> Self {
        Self { is_met: true, watches: nodes.into_iter().cloned().map(Watch::Node).collect() }
    }

    fn unmet_until(watches: impl Iterator<Item = Watch>) -> Self {
        Self { is_met: false, watches: watches.collect() }
    }
}

impl Node {
    /// Whether it could hold the request when empty. The level of locality is not considered.
    pub(in crate::cluster) fn could_hold(&self, request: &Request) -> bool {
        request.ask.fits_in(&self.capacity) && self.suits(&request.spec.locality)
    }
}

impl Cluster {
    /// The search starts at an arbitrary node, so that no one node has every need watching it.
    /// Which node it finds affects no decision.
    pub(in crate::cluster) fn look_for_node(&self, request: &Request) -> Finding {
        let ask = &request.ask;
        let locality = &request.spec.locality;
        let any_value = |(label, values): (&Name, &BTreeSet<Name>)| {
            values.iter().map(|value| Pool::Labelled(label.clone(), value.clone())).collect()
        };
        // The node must be in some pool of each of these lists.
        let mut lists: Vec<Vec<Pool>> = locality.labels.iter().map(any_value).collect();
        lists.push(vec![Pool::All]);
        lists.sort_by_cached_key(|pools| self.pools(pools).map(|it| it.count).sum::<usize>());

        let is_too_small = |pools: &&Vec<Pool>| {
            !ask.is_known() || self.pools(pools).all(|it| it.large_enough(ask).next().is_none())
        };
        if let Some(pools) = lists.iter().find(is_too_small) {
            return Finding::unmet_until(pools.iter().cloned().map(Watch::LargerNode));
        }
        let mut random = Rng::with_seed(self.seq ^ request.seq.rotate_left(32));
        if locality.relax_to != Level::Any {
            return self.look_among_named(request, &mut random);
        }
        let narrowest = &lists[0];
        let mut groups = self.pools(narrowest).flat_map(|pool| pool.large_enough(ask));
        match groups.find_map(|nodes| self.any_holder(nodes, request, &mut random)) {
            Some(node) => Finding::met_through([node]),
            None => Finding::unmet_until(narrowest.iter().cloned().map(Watch::Pool)),
        }
    }

    fn look_among_named(&self, request: &Request, random: &mut Rng) -> Finding {
        let locality = &request.spec.locality;
        let named = || locality.nodes.iter();
        let start = random.usize(..=locality.nodes.len());
        let holds = |id: &&Name| self.live_node(id).is_some_and(|node| node.could_hold(request));
        if let Some(node) = named().skip(start).chain(named().take(start)).find(holds) {
            return Finding::met_through([node]);
        }

        // A rack that only a node implies is open for as long as that node stays in it.
        let mut racks = BTreeMap::new();
        if locality.relax_to == Level::Rack {
            racks.extend(named().filter_map(|id| Some((self.last_rack(id)?, Some(id)))));
            racks.extend(locality.racks.iter().map(|rack| (rack, None)));
        }
        for (&rack, &implied_by) in &racks {
            let nodes = self.index.racks.get(rack);
            if let Some(node) = nodes.and_then(|nodes| self.any_holder(nodes, request, random)) {
                return Finding::met_through(implied_by.into_iter().chain([node]));
            }
        }
        let racks = racks.into_keys().cloned().map(Watch::Rack);
        Finding::unmet_until(named().cloned().map(Watch::Node).chain(racks))
    }

    fn any_holder(
        &self,
        nodes: &OrdMap<Seq, NodeKey>,
        request: &Request,
        random: &mut Rng,
    ) -> Option<&Name> {
        let start = random.u64(nodes.get_min()?.0..=nodes.get_max()?.0);
        let keys = nodes.range(start..).chain(nodes.range(..start));
        let mut nodes = keys.map(|(_, &key)| &self.nodes[key]);
        nodes.find(|node| node.could_hold(request)).map(|node| &node.id)
    }

    fn pools(&self, pools: &[Pool]) -> impl Iterator<Item = &PoolNodes> {
        pools.iter().filter_map(|pool| self.index.pools.get(pool))
    }

    fn live_node(&self, id: &str) -> Option<&Node> {
        self.node_key(id).map(|key| &self.nodes[key])
    }

    fn last_rack(&self, id: &str) -> Option<&Name> {
        self.live_node(id).map_or_else(|| self.departed_rack(id), |node| node.rack.as_ref())
    }
}
