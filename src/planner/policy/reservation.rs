//! When and where a node is kept for a starved request that has no victims, so that smaller work
//! stops refilling it.

use std::cell::LazyCell;

use super::preemption::PreemptionRequest;
use super::quantize::quantize;
use super::room::{UsageBasis, lacking};
use crate::cluster::{
    Cluster, Container, Level, Node, NodeKey, Request, Reservation, Size, Span, Time, WaitReason,
};

/// After this many lapses, another no longer doubles the time that a reservation is given.
const DOUBLINGS: u32 = 12;
/// A shorter timeout counts as this, since doubling zero would never slow the lapses down.
const LEAST_TIMEOUT: Span = Span::seconds(1);

pub fn most_at_once(cluster: &Cluster) -> usize {
    (cluster.nodes.len() / 10).max(1)
}

/// When a reservation lapses, unless something ends on its node first.
pub fn lapses_at(cluster: &Cluster, reservation: &Reservation) -> Option<Time> {
    let lapses = cluster.requests[reservation.request].waited.lapses.min(DOUBLINGS);
    let timeout = cluster.config.reservation_timeout.0?.max(LEAST_TIMEOUT);
    Some(reservation.progress_at + timeout * (1 << lapses))
}

/// Whether a request that is blocked for this reason waits for room that no victim makes.
pub fn may_reserve(reason: WaitReason) -> bool {
    use WaitReason::{Patience, PreemptionOff, Protected, RateLimit, VictimFloor};
    matches!(reason, VictimFloor | Patience | Protected | RateLimit | PreemptionOff)
}

/// Finds room on a node that another leaf has reserved. A reservation yields to a claimant that
/// has a cause against its holder.
pub fn yielding(cluster: &Cluster, preemption: &PreemptionRequest) -> Option<(Level, NodeKey)> {
    let request = preemption.request;
    let reach = LazyCell::new(|| cluster.reach(request));
    let has_room = |reservation: &Reservation| {
        let node = &cluster.nodes[reservation.node()];
        let lca_depth = cluster.lca_depth(request.app, cluster.requests[reservation.request].app);
        (lca_depth < cluster.leaf(request.app).depth()
            && preemption.causes.contains(lca_depth)
            && UsageBasis::Settled.fits(&node.load, &request.ask, &node.capacity)
            && reach.may_run_on(node)
            && node.has_slot_for(&request.ask))
        .then(|| (reach.level_of(node), node.seq, reservation.node()))
    };
    cluster.reservations.values().filter_map(has_room).min().map(|(level, _, node)| (level, node))
}

/// The node that a request would reserve, if its app had no reservation.
pub fn choose_node(cluster: &Cluster, request: &Request) -> Option<NodeKey> {
    let ask = &request.ask;
    let rank = |&key: &NodeKey| {
        let node = &cluster.nodes[key];
        let lapses = request.waited.lapsed_on.get(&node.id).copied();
        let part = |kind| node.lacks(ask, kind) as f64 / cluster.capacity[kind] as f64;
        (lapses, quantize(ask.kinds.into_iter().map(part).fold(0.0, f64::max)), node.seq)
    };
    let nearest = open_nodes(cluster, request).min_by_key(rank);
    nearest.filter(|&node| could_be_refilled(&cluster.nodes[node], ask))
}

/// This is false if no request between `least` and an ask of `most` would reserve any node.
pub fn could_choose_node(cluster: &Cluster, least: &Request, most: &Size) -> bool {
    open_nodes(cluster, least).any(|node| could_be_refilled(&cluster.nodes[node], most))
}

fn open_nodes<'a>(cluster: &'a Cluster, request: &'a Request) -> impl Iterator<Item = NodeKey> {
    let locality = &request.spec.locality;
    let is_within_max = UsageBasis::Now.fits_every_max(cluster, request.app, &request.ask);
    let nodes = is_within_max.then(|| cluster.reach(request).nodes(cluster, locality.relax_to));
    nodes.into_iter().flatten().filter(move |&key| {
        let node = &cluster.nodes[key];
        node.reserved_for.is_none() && request.ask.fits_in(&node.capacity) && node.suits(locality)
    })
}

/// If any one container's end makes the room, nothing can refill it first, so fair order is enough.
fn could_be_refilled(node: &Node, ask: &Size) -> bool {
    let lacking = lacking(node, ask);
    let is_too_small =
        |it: &Container| !it.is_leaving() && ask.kinds.any(|kind| it.size[kind] < lacking[kind]);
    node.containers.iter().any(is_too_small)
}
