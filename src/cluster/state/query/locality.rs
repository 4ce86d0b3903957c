//! Which nodes a request may run on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::cluster::log::{Level, Locality, RequestSpec};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{Node, NodeKey, Request};
use crate::cluster::types::Name;

/// For each of some labels, the values of which a node must have one.
pub type WantedLabels = BTreeMap<Name, BTreeSet<Name>>;

/// The nodes and racks that a request names, looked up once for questions about many nodes. It
/// holds until a node joins, leaves or changes its rack.
pub struct Reach {
    spec: Arc<RequestSpec>,
    named: Vec<NodeKey>,
    /// The named nodes that are in no rack. The others are counted with their racks.
    rackless: Vec<NodeKey>,
    racks: BTreeSet<Name>,
    in_racks: usize,
}

impl Reach {
    /// The tightest level of the locality that includes a node.
    pub fn level_of(&self, node: &Node) -> Level {
        if self.spec.locality.nodes.contains(&node.id) {
            Level::Node
        } else if node.rack.as_ref().is_some_and(|rack| self.racks.contains(rack)) {
            Level::Rack
        } else {
            Level::Any
        }
    }

    pub fn may_run_on(&self, node: &Node) -> bool {
        let locality = &self.spec.locality;
        node.suits(locality)
            && (locality.relax_to == Level::Any || self.level_of(node) <= locality.relax_to)
    }

    /// How many live nodes are within `level`.
    pub fn count(&self, cluster: &Cluster, level: Level) -> usize {
        match level {
            Level::Node => self.named.len(),
            Level::Rack => self.rackless.len() + self.in_racks,
            Level::Any => cluster.nodes.len(),
        }
    }

    /// The live nodes within `level`, in no order that a decision may depend on.
    pub fn nodes(&self, cluster: &Cluster, level: Level) -> Vec<NodeKey> {
        match level {
            Level::Node => self.named.clone(),
            Level::Rack => {
                let racks = self.racks.iter().filter_map(|rack| cluster.index.racks.get(rack));
                racks.flat_map(|rack| rack.values()).chain(&self.rackless).copied().collect()
            }
            Level::Any => cluster.nodes.iter().map(|(node, _)| node).collect(),
        }
    }
}

impl Cluster {
    pub fn reach(&self, request: &Request) -> Reach {
        let locality = &request.spec.locality;
        let (mut named, mut rackless) = (Vec::new(), Vec::new());
        let mut racks = locality.racks.clone();
        for id in &locality.nodes {
            let key = self.node_key(id);
            named.extend(key);
            match key.map_or_else(|| self.departed_rack(id), |key| self.nodes[key].rack.as_ref()) {
                Some(rack) if racks.contains(rack) => {}
                Some(rack) => _ = racks.insert(rack.clone()),
                None => rackless.extend(key),
            }
        }
        let members = racks.iter().filter_map(|rack| self.index.racks.get(rack));
        let in_racks = members.map(|rack| rack.len()).sum();
        Reach { spec: request.spec.clone(), named, rackless, racks, in_racks }
    }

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
        nodes.sort_by_cached_key(|&node| self.nodes[node].seq);
        nodes.dedup();
        Some(nodes)
    }

    /// The tightest level of a locality that includes a node. This and `may_run_on` may look up
    /// every node that is named, so a loop over nodes asks a [`Reach`].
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
            && match locality.relax_to {
                Level::Node => locality.nodes.contains(&node.id),
                Level::Rack => self.level_of(locality, node) <= Level::Rack,
                Level::Any => true,
            }
    }
}

impl Node {
    /// Whether the node is schedulable and meets `labels` and `avoid`. The level is not considered.
    pub fn suits(&self, locality: &Locality) -> bool {
        self.is_schedulable()
            && !locality.avoid.contains(&self.id)
            && self.has_labels(&locality.labels)
    }

    pub fn has_labels(&self, wanted: &WantedLabels) -> bool {
        let has = |(label, values): (&Name, &BTreeSet<Name>)| {
            self.labels.get(label).is_some_and(|value| values.contains(value))
        };
        wanted.iter().all(has)
    }
}
