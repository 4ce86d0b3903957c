//! When and where a node is kept for a starved request that has no victims, so that smaller work
//! stops refilling it.

use std::cell::LazyCell;
use std::sync::Arc;

use foldhash::HashMap;

use super::preemption::PreemptionRequest;
use super::quantize::quantize;
use super::room::{UsageBasis, lacking};
use crate::cluster::{Cluster, Container, Level, Node, NodeKey, Request, Reservation, Span, Time};

/// After this many lapses, another no longer doubles the time that a reservation is given.
const DOUBLINGS: usize = 12;
/// A shorter timeout counts as this, since doubling zero would never slow the lapses down.
const LEAST_TIMEOUT: Span = Span::seconds(1);

pub fn most_at_once(cluster: &Cluster) -> usize {
    (cluster.nodes.len() / 10).max(1)
}

/// When a reservation lapses, unless something ends on its node first.
pub fn lapses_at(cluster: &Cluster, reservation: &Reservation) -> Option<Time> {
    let lapses = cluster.requests[reservation.request].waited.lapsed_on.len().min(DOUBLINGS);
    let timeout = cluster.config.reservation_timeout.0?.max(LEAST_TIMEOUT);
    Some(reservation.progress_at + timeout * (1 << lapses))
}

/// When a reservation could next lapse, or be made.
pub fn next_change(cluster: &Cluster, now: Time) -> Option<Time> {
    let lapses = cluster.reservations.values().filter_map(|it| lapses_at(cluster, it));
    let is_full = cluster.reservations.len() >= most_at_once(cluster);
    let waiting = cluster.index.waiting_apps.values().take_while(|_| !is_full);
    let mut choice = NodeChoice::default();
    let due = waiting.flat_map(|&app| cluster.apps[app].pending.values()).filter_map(|&key| {
        let request = &cluster.requests[key];
        let due = cluster.config.reserve_after.deadline(request.waited.since?)?;
        (due > now && choice.find(cluster, request).is_some()).then_some(due)
    });
    lapses.chain(due).filter(|&at| at > now).min()
}

/// Finds room on a node that another leaf has reserved. A reservation yields to a claimant that
/// has a cause against its holder.
pub fn yielding(cluster: &Cluster, preemption: &PreemptionRequest) -> Option<(Level, NodeKey)> {
    let request = preemption.request;
    let reach = LazyCell::new(|| cluster.reach(request));
    let has_room = |reservation: &Reservation| {
        let node = &cluster.nodes[reservation.node];
        let lca_depth = cluster.lca_depth(request.app, cluster.requests[reservation.request].app);
        (lca_depth < cluster.leaf(request.app).depth()
            && preemption.causes.contains(lca_depth)
            && UsageBasis::Settled.fits(&node.load, &request.ask, &node.capacity)
            && reach.may_run_on(node)
            && !node.is_at_container_limit())
        .then(|| (reach.level_of(node), node.seq, reservation.node))
    };
    cluster.reservations.values().filter_map(has_room).min().map(|(level, _, node)| (level, node))
}

/// Chooses the node that a request would reserve. Requests that differ in nothing but their app
/// share one answer, which is kept under the address of their ask.
#[derive(Default)]
pub struct NodeChoice(HashMap<usize, Option<NodeKey>>);

impl NodeChoice {
    pub fn find(&mut self, cluster: &Cluster, request: &Request) -> Option<NodeKey> {
        let is_unlike_others =
            request.spec.locality.has_hard_constraints() || !request.waited.lapsed_on.is_empty();
        let node = if is_unlike_others {
            nearest_to_fitting(cluster, request)
        } else {
            let known = self.0.entry(Arc::as_ptr(&request.ask).addr());
            *known.or_insert_with(|| nearest_to_fitting(cluster, request))
        };
        node.filter(|_| {
            !cluster.reservations.contains_key(&cluster.apps[request.app].seq)
                && UsageBasis::Now.fits_every_max(cluster, request.app, &request.ask)
        })
    }
}

fn nearest_to_fitting(cluster: &Cluster, request: &Request) -> Option<NodeKey> {
    let (ask, reach) = (&request.ask, cluster.reach(request));
    let rank = |node: &Node| {
        let lapses = request.waited.lapsed_on.iter().filter(|id| **id == node.id).count();
        let lacking = lacking(node, ask);
        let part = |kind| lacking[kind] as f64 / cluster.capacity[kind] as f64;
        (lapses, quantize(ask.kinds.into_iter().map(part).fold(0.0, f64::max)), node.seq)
    };
    let (key, node) = (cluster.nodes.iter())
        .filter(|(_, node)| node.reserved_for.is_none() && ask.fits_in(&node.capacity))
        .filter(|(_, node)| reach.may_run_on(node))
        .min_by_key(|(_, node)| rank(node))?;
    // If any one container's end makes the room, nothing can refill it first, so fair order is
    // enough.
    let lacking = lacking(node, ask);
    let is_too_small =
        |it: &Container| !it.is_leaving() && ask.kinds.any(|k| it.size[k] < lacking[k]);
    node.containers.iter().any(is_too_small).then_some(key)
}
