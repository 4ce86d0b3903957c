//! Shares the cluster's few resource names among the nodes.
//!
//! A real node may bring a dozen names of its own, and so a count cannot tell it from a faulty one.
//! Any node is therefore let in while there is room. Once there is none, the node with the most
//! names of its own gives up those that nobody uses, to any node that brings fewer.

use std::collections::{BTreeMap, BTreeSet};

use super::protocol::{Heartbeat, Reported};
use crate::cluster::state::Cluster;
use crate::cluster::state::model::NodeKey;
use crate::cluster::types::{Name, Refusal, ResourceMask, Resources, limits};

/// What becomes of a reported capacity.
pub(super) struct Counted {
    /// A live node is never refused for its names, which would lose its containers. Those that
    /// there is no room for are left out of this.
    pub capacity: Resources,
    /// Another node, and the names that it gives up to make room.
    pub given_up: Option<(NodeKey, Vec<Name>)>,
}

impl Cluster {
    pub(super) fn count_capacity(&self, node: Option<NodeKey>, report: &Heartbeat) -> Counted {
        let mut counted = Counted { capacity: report.capacity.clone(), given_up: None };
        if node.is_some_and(|node| self.nodes[node].capacity.named == report.capacity) {
            return counted;
        }
        let new = self.new_names([&report.capacity]);
        let lacking = new.len().saturating_sub(self.free_names());
        if lacking > 0 {
            counted.given_up = self.names_to_give_up(node, report, lacking);
            if counted.given_up.is_none() && node.is_some() {
                counted.capacity = report.capacity.without(|name| new.contains(name));
            }
        }
        counted
    }

    /// Refuses the names that there is no room for, in a capacity or in containers to adopt.
    pub(super) fn check_names(
        &self,
        counted: &Counted,
        unknown: &[&Reported],
    ) -> Result<(), Refusal> {
        let room = self.free_names() + counted.given_up.as_ref().map_or(0, |it| it.1.len());
        let sizes = unknown.iter().filter_map(|container| container.resources.as_ref());
        let of_node = self.new_names([&counted.capacity]).len();
        let of_both = self.new_names(sizes.chain([&counted.capacity])).len();
        if of_both > room {
            let limit = limits::RESOURCE_NAMES;
            let why = format!("would take the cluster past its limit of {limit} resource names");
            let field = if of_node > room { "capacity" } else { "containers" };
            return Err(Refusal::invalid(field, why));
        }
        // A name that a container holds is never given up, so containers may bring only a few.
        let stray = self.resources_in_use().without(self.capacity.positive()).into_iter().count();
        let limit = limits::STRAY_RESOURCE_NAMES;
        if of_both > of_node && stray + of_both - of_node > limit {
            let why = format!("would hold more than {limit} resources that no node has");
            return Err(Refusal::invalid("containers", why));
        }
        Ok(())
    }

    fn names_to_give_up(
        &self,
        taker: Option<NodeKey>,
        report: &Heartbeat,
        lacking: usize,
    ) -> Option<(NodeKey, Vec<Name>)> {
        let is_takers = |name| self.index.providers.values(name).all(|it| Some(it.1) == taker);
        let brings = report.capacity.special().filter(|(name, _)| is_takers(name)).count();
        let sizes = || report.containers.iter().filter_map(|it| it.resources.as_ref());
        let held = &self.queues[self.root()].load.settled;
        let is_unused = |&kind: &usize| {
            let name = self.dimensions.name(kind);
            self.usage[kind] + held[kind] == 0
                && self.index.askers.get(name).is_none()
                && sizes().chain([&report.capacity]).all(|size| size.get(name) == 0)
        };
        let mut rivals = self.own_names();
        rivals.retain(|(node, own)| Some(*node) != taker && own.len() > brings);
        rivals.into_iter().rev().find_map(|(node, own)| {
            let unused = own.into_iter().filter(is_unused).take(lacking);
            let names: Vec<_> = unused.map(|kind| self.dimensions.name(kind).clone()).collect();
            (names.len() == lacking).then_some((node, names))
        })
    }

    /// Each node that has resources which no other has, with those. The one with the most is last.
    fn own_names(&self) -> Vec<(NodeKey, Vec<usize>)> {
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        for kind in self.resources_in_use() {
            let providers = self.index.providers.get(self.dimensions.name(kind));
            for &(_, node) in providers.filter(|nodes| nodes.len() == 1).into_iter().flatten() {
                by_node.entry(node).or_default().push(kind);
            }
        }
        let mut nodes: Vec<_> = by_node.into_iter().collect();
        nodes.sort_by_key(|(node, own)| (own.len(), self.nodes[*node].seq));
        nodes
    }

    fn new_names<'a>(&self, sizes: impl IntoIterator<Item = &'a Resources>) -> BTreeSet<&'a Name> {
        let in_use = self.resources_in_use();
        let names = sizes.into_iter().flat_map(Resources::special).map(|(name, _)| name);
        names.filter(|&name| in_use.all(|kind| self.dimensions.name(kind) != name)).collect()
    }

    fn free_names(&self) -> usize {
        ResourceMask::SPECIAL.without(self.resources_in_use()).into_iter().count()
    }
}
