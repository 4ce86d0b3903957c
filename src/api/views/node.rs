//! A node, and its cordon.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::amounts::totals;
use super::{ContainerView, ReservationView};
use crate::cluster::{
    Cluster, Cordon, Cordoned, Labels, Name, NodeKey, Resources, Span, Time, Totals,
};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Node)]
pub struct NodeView {
    pub id: Name,
    pub rack: Option<Name>,
    pub capacity: Resources,
    #[schema(value_type = BTreeMap<String, String>)]
    pub labels: Labels,
    pub cordon: Option<CordonView>,
    /// The request for which it is kept.
    pub reserved_for: Option<ReservationView>,
    #[schema(value_type = BTreeMap<String, u64>)]
    pub usage: Totals,
    /// `usage`, less what is leaving, plus what claims hold.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub settled: Totals,
    pub joined_at: Time,
    /// How often it has promised a heartbeat.
    pub interval: Option<Span>,
    /// Whether it has missed ten. It is given nothing new until it reports again.
    pub unresponsive: bool,
    /// How long ago it was last heard, or the service started.
    pub silent_for: Option<Span>,
    pub containers: Vec<ContainerView>,
}

impl NodeView {
    pub fn new(cluster: &Cluster, key: NodeKey, silent_for: Option<Span>) -> Self {
        let node = &cluster.nodes[key];
        let reservation =
            node.reserved_for.and_then(|it| cluster.reservation(&cluster.requests[it]));
        Self {
            id: node.id.clone(),
            rack: node.rack.clone(),
            capacity: node.capacity.named.clone(),
            labels: Labels::clone(&node.labels),
            cordon: CordonView::of(cluster, &node.id),
            reserved_for: reservation.map(|it| ReservationView::new(cluster, it)),
            usage: totals(cluster, &node.load.usage),
            settled: totals(cluster, &node.load.settled),
            joined_at: node.joined_at,
            interval: node.interval,
            unresponsive: node.unresponsive,
            silent_for,
            containers: node
                .containers
                .iter()
                .map(|it| ContainerView::live(cluster, key, it))
                .collect(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = NodeCordon)]
pub struct CordonView {
    pub node: Name,
    pub drain: bool,
    pub reason: Option<Name>,
    /// When the node was taken out of use. A change of `drain` or `reason` does not move it.
    pub since: Time,
    /// Whether the node is live. A cordon waits for a node that has left.
    pub live: bool,
    /// How many containers are still on it.
    pub containers: usize,
}

impl CordonView {
    pub fn of(cluster: &Cluster, node: &Name) -> Option<Self> {
        let Cordoned { cordon: Cordon { drain, reason }, since } =
            cluster.cordons.get(node)?.clone();
        let key = cluster.node_key(node);
        let containers = key.map_or(0, |key| cluster.nodes[key].containers.len());
        Some(Self { node: node.clone(), drain, reason, since, live: key.is_some(), containers })
    }
}
