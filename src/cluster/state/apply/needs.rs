//! Keeps each need, and so the `waiting` flag of its requests, true to the nodes.

use std::sync::Arc;

use crate::cluster::log::Level;
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{
    Need, NeedKey, NeedTerms, Node, NodeKey, Pool, Request, RequestKey, Watch,
};
use crate::cluster::types::Name;

impl Cluster {
    pub(super) fn join_need(&mut self, request: RequestKey) -> NeedKey {
        let terms = NeedTerms::of(&self.requests[request].spec);
        if let Some(&key) = self.index.needs_by_terms.get(&terms) {
            self.index.needs[key].requests.insert(request);
            return key;
        }
        let terms = Arc::new(terms);
        let key = self.index.needs.insert(|_| Need {
            terms: terms.clone(),
            requests: imbl::OrdSet::unit(request),
            is_met: false,
            watches: Vec::new(),
        });
        self.index.needs_by_terms.insert(terms, key);
        self.settle_need(key);
        key
    }

    pub(super) fn leave_need(&mut self, key: NeedKey, request: RequestKey) {
        let need = &mut self.index.needs[key];
        need.requests.remove(&request);
        if need.requests.is_empty() {
            self.set_watches(key, Vec::new());
            let need = self.index.needs.remove(key);
            self.index.needs_by_terms.remove(&need.terms);
        }
    }

    /// Puts a node in its pools, once it has joined or changed and is in every other index.
    pub(super) fn enter_pools(&mut self, key: NodeKey) {
        let node = &self.nodes[key];
        let mut fired = vec![Watch::Node(node.id.clone())];
        fired.extend(node.rack.clone().map(Watch::Rack));
        for pool in Pool::of(node) {
            let larger = Watch::LargerNode(pool.clone());
            let nodes = self.index.pools.entry(pool.clone()).or_default();
            if self.index.watchers.get(&larger).is_some()
                && nodes.large_enough(&node.capacity).next().is_none()
            {
                fired.push(larger);
            }
            nodes.insert(key, node);
            fired.push(Watch::Pool(pool));
        }
        for watch in fired {
            let watchers = self.index.watchers.values(&watch).copied();
            let affected = watchers.filter(|&need| self.may_affect(need, &watch, &self.nodes[key]));
            self.update_waiting(affected.collect());
        }
    }

    pub(super) fn leave_pools(&mut self, key: NodeKey) {
        let node = &self.nodes[key];
        for pool in Pool::of(node) {
            self.index.pools[&pool].remove(node);
            if self.index.pools[&pool].count == 0 {
                self.index.pools.remove(&pool);
            }
        }
    }

    /// Call this once a node has left, and again once its rack is forgotten.
    pub(super) fn note_node_gone(&mut self, id: &Name) {
        let watchers = self.index.watchers.values(&Watch::Node(id.clone())).copied();
        self.update_waiting(watchers.filter(|&need| self.index.needs[need].is_met).collect());
    }

    /// Rules out, without a search, most changes of a node that leave a need as it is.
    fn may_affect(&self, key: NeedKey, watch: &Watch, node: &Node) -> bool {
        let request = self.any_request(key);
        let opens_a_rack = || {
            let is_watched = |rack: &Name| {
                let watchers = self.index.watchers.get(&Watch::Rack(rack.clone()));
                watchers.is_some_and(|needs| needs.contains(&key))
            };
            request.spec.locality.relax_to == Level::Rack
                && !node.rack.as_ref().is_none_or(is_watched)
        };
        match watch {
            Watch::Node(_) => {
                self.index.needs[key].is_met || node.could_hold(request) || opens_a_rack()
            }
            Watch::Rack(_) | Watch::Pool(_) => node.could_hold(request),
            Watch::LargerNode(_) => request.ask.fits_in(&node.capacity) && request.ask.is_known(),
        }
    }

    fn update_waiting(&mut self, needs: Vec<NeedKey>) {
        for key in needs {
            let was_met = self.index.needs[key].is_met;
            self.settle_need(key);
            if self.index.needs[key].is_met != was_met {
                for request in self.index.needs[key].requests.clone() {
                    self.edit_request(request, |_| {});
                }
            }
        }
    }

    fn settle_need(&mut self, key: NeedKey) {
        let finding = self.look_for_node(self.any_request(key));
        self.index.needs[key].is_met = finding.is_met;
        self.set_watches(key, finding.watches);
    }

    fn set_watches(&mut self, key: NeedKey, watches: Vec<Watch>) {
        let watchers = &mut self.index.watchers;
        let need = &mut self.index.needs[key];
        need.watches.iter().for_each(|watch| watchers.remove(watch, &key));
        watches.iter().for_each(|watch| watchers.insert(watch, key));
        need.watches = watches;
    }

    fn any_request(&self, need: NeedKey) -> &Request {
        &self.requests[*self.index.needs[need].requests.get_min().expect("a need has a request")]
    }
}
