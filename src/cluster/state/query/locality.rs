//! Which nodes a request may run on.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::log::{Level, Locality};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{Node, NodeKey, Request};
use crate::cluster::types::Name;

impl Cluster {
    /// The racks that a request names, and those of its nodes as last known.
    fn racks<'a>(&'a self, locality: &'a Locality) -> impl Iterator<Item = &'a Name> {
        let implied = locality.nodes.iter().filter_map(|node| match self.node_key(node) {
            Some(key) => self.nodes[key].rack.as_ref(),
            None => self.departed_rack(node),
        });
        locality.racks.iter().chain(implied)
    }

    /// The live nodes within `level` of a locality, oldest first. `None` stands for all nodes.
    pub fn nodes_within(&self, locality: &Locality, level: Level) -> Option<Vec<NodeKey>> {
        if level == Level::Any {
            return None;
        }
        let mut nodes: Vec<_> = locality.nodes.iter().filter_map(|id| self.node_key(id)).collect();
        if level == Level::Rack {
            let racks: BTreeSet<_> = self.racks(locality).collect();
            let racks = racks.into_iter().filter_map(|rack| self.index.racks.get(rack));
            nodes.extend(racks.flat_map(|rack| rack.values()));
        }
        nodes.sort_by_key(|&node| self.nodes[node].seq);
        nodes.dedup();
        Some(nodes)
    }

    /// The tightest level of a locality that includes a node.
    pub fn level_of(&self, locality: &Locality, node: &Node) -> Level {
        if locality.nodes.contains(&node.id) {
            Level::Node
        } else if self.racks(locality).any(|rack| Some(rack) == node.rack.as_ref()) {
            Level::Rack
        } else {
            Level::Any
        }
    }

    pub fn may_run_on(&self, request: &Request, node: &Node) -> bool {
        let locality = &request.spec.locality;
        node.suits(locality)
            && (locality.relax_to == Level::Any
                || self.level_of(locality, node) <= locality.relax_to)
    }
}

impl Node {
    /// Whether the node is schedulable and meets `labels` and `avoid`. The level is not considered.
    pub fn suits(&self, locality: &Locality) -> bool {
        let has = |(label, values): (&Name, &BTreeSet<Name>)| {
            self.labels.get(label).is_some_and(|value| values.contains(value))
        };
        self.is_schedulable()
            && !locality.avoid.contains(&self.id)
            && locality.labels.iter().all(has)
    }
}

/// A locality's `labels` and `avoid`, as a cache key for results that depend on them.
#[derive(PartialEq, Eq, Hash)]
pub struct NodeConstraints(BTreeMap<Name, BTreeSet<Name>>, BTreeSet<Name>);

impl Locality {
    pub fn node_constraints(&self) -> NodeConstraints {
        NodeConstraints(self.labels.clone(), self.avoid.clone())
    }
}
