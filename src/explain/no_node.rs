//! Why no node could hold an ask, even when empty.

use std::collections::BTreeSet;

use crate::cluster::{Cluster, Cordon, Name, Node, Request, Totals};

/// The first test that leaves no node. Each is made on the nodes that passed those before it.
pub enum NoNode {
    EmptyCluster,
    Resource {
        resource: Name,
        known: BTreeSet<Name>,
    },
    /// None of the nodes or racks that it is confined to is live.
    OutOfReach {
        named: Vec<Name>,
    },
    Label {
        label: Name,
        wanted: BTreeSet<Name>,
        values: BTreeSet<Name>,
        known: BTreeSet<Name>,
    },
    Avoided,
    TooSmall {
        nodes: usize,
        most: Totals,
    },
    /// Each node that would do, with its cordon. One that has none is unresponsive.
    Unschedulable(Vec<(Name, Option<Cordon>)>),
}

pub fn no_node(cluster: &Cluster, request: &Request) -> NoNode {
    let (locality, asked) = (&request.spec.locality, &request.spec.resources);
    let mut nodes: Vec<&Node> =
        cluster.index.nodes.values().map(|&it| &cluster.nodes[it]).collect();
    if nodes.is_empty() {
        return NoNode::EmptyCluster;
    }
    let present = cluster.capacity.positive().into_iter();
    let known: BTreeSet<_> = present.map(|kind| cluster.dimensions.name(kind).clone()).collect();
    if let Some(resource) = asked.names().find(|name| !known.contains(*name)) {
        return NoNode::Resource { resource: resource.clone(), known };
    }
    let reach = cluster.reach(request);
    nodes.retain(|node| reach.level_of(node) <= locality.relax_to);
    if nodes.is_empty() {
        let named = locality.nodes.iter().chain(&locality.racks).cloned().collect();
        return NoNode::OutOfReach { named };
    }
    for (label, wanted) in &locality.labels {
        let values: BTreeSet<_> =
            nodes.iter().filter_map(|it| it.labels.get(label)).cloned().collect();
        if values.is_disjoint(wanted) {
            let known = nodes.iter().flat_map(|node| node.labels.keys()).cloned().collect();
            return NoNode::Label { label: label.clone(), wanted: wanted.clone(), values, known };
        }
        nodes.retain(|node| node.labels.get(label).is_some_and(|value| wanted.contains(value)));
    }
    nodes.retain(|node| !locality.avoid.contains(&node.id));
    if nodes.is_empty() {
        return NoNode::Avoided;
    }
    let large = nodes.iter().filter(|node| request.ask.fits_in(&node.capacity));
    let cordon = |node: &Node| cluster.cordons.get(&node.id).map(|it| it.cordon.clone());
    let closed: Vec<_> = large.map(|node| (node.id.clone(), cordon(node))).collect();
    if !closed.is_empty() {
        return NoNode::Unschedulable(closed);
    }
    let most = |name: &Name| nodes.iter().map(|node| node.capacity.named.get(name)).max();
    let most = asked.names().map(|name| (name.clone(), most(name).unwrap_or(0))).collect();
    NoNode::TooSmall { nodes: nodes.len(), most }
}
