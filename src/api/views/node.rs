//! A node, and its cordon.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::amounts::totals;
use super::{ContainerView, ReservationView};
use crate::api::Scope;
use crate::cluster::{
    Cluster, Cordon, Cordoned, Labels, Name, Node, NodeKey, RequestKey, Resources, Span, Time,
    Totals,
};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Node)]
pub struct NodeView {
    pub id: Name,
    /// Where the members of a gang reach each other here. If it is null, they are given `id`.
    pub address: Option<Name>,
    pub rack: Option<Name>,
    pub capacity: Resources,
    #[schema(value_type = BTreeMap<String, String>)]
    pub labels: Labels,
    pub cordon: Option<CordonView>,
    /// The request for which it is kept.
    pub reserved_for: Option<ReservationView>,
    /// For how many units claims hold room on it.
    pub claimed: u32,
    #[schema(value_type = BTreeMap<String, u64>)]
    pub usage: Totals,
    /// `usage`, less what is leaving, plus what claims hold.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub settled: Totals,
    /// The capacity that is neither in use nor held for a claim.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub free: Totals,
    pub joined_at: Time,
    /// How often it has promised a heartbeat.
    pub interval: Option<Span>,
    /// Whether it has missed ten. It is given nothing new until it reports again.
    pub unresponsive: bool,
    /// How long ago it was last heard, or the service started.
    pub silent_for: Option<Span>,
    pub containers: Vec<ContainerView>,
    /// How many containers are left out, as they are other tenants'.
    pub other_containers: usize,
}

impl NodeView {
    pub fn seen_from(mut self, scope: &Scope) -> Self {
        let all = self.containers.len();
        self.containers.retain(|it| scope.covers_container(it.queue.as_deref()));
        self.other_containers = all - self.containers.len();
        self.reserved_for = self.reserved_for.map(|it| it.seen_from(scope));
        self
    }
}

/// Makes the views of the nodes of one state. A gang's reservation is worked out once for them all.
pub struct NodeViews<'a> {
    cluster: &'a Cluster,
    now: Time,
    reservations: HashMap<RequestKey, ReservationView>,
}

impl<'a> NodeViews<'a> {
    pub fn new(cluster: &'a Cluster, now: Time) -> Self {
        Self { cluster, now, reservations: HashMap::default() }
    }

    pub fn of(&mut self, key: NodeKey, silent_for: Option<Span>) -> NodeView {
        let cluster = self.cluster;
        let node = &cluster.nodes[key];
        let free = node.capacity.named.iter().map(|(name, capacity)| {
            let taken = cluster.dimensions.position(name).map_or(0, |it| node.load.committed(it));
            (name.clone(), capacity.saturating_sub(taken))
        });
        NodeView {
            id: node.id.clone(),
            address: node.address.clone(),
            rack: node.rack.clone(),
            capacity: node.capacity.named.clone(),
            labels: Labels::clone(&node.labels),
            cordon: CordonView::of(cluster, &node.id),
            reserved_for: self.reservation_on(node),
            claimed: node.claims,
            free: free.collect(),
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
            other_containers: 0,
        }
    }

    fn reservation_on(&mut self, node: &Node) -> Option<ReservationView> {
        let (cluster, request) = (self.cluster, node.reserved_for?);
        let reservation = cluster.reservation(&cluster.requests[request])?;
        let shared = self.reservations.entry(request).or_insert_with(|| ReservationView {
            nodes: Vec::new(),
            ..ReservationView::new(cluster, reservation, self.now)
        });
        Some(ReservationView { node: node.id.clone(), ..shared.clone() })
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
