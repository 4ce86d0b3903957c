//! Keeping a node for a starved request that has no victims, so that smaller work stops refilling it.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::allocate::PassedOver;
use crate::cluster::event::ReservationMade;
use crate::cluster::{
    Amounts, Cluster, Container, Event, Level, Node, NodeKey, Request, Reservation, ReservationEnd,
    Size, Span, Time, Transaction, WaitReason,
};
use crate::planner::quantize;
use crate::planner::search::node_fit::UsageBasis;
use crate::planner::search::victims::PreemptionRequest;

/// Past this many, a lapse no longer doubles the time that a reservation is given.
const DOUBLINGS: usize = 12;
/// A shorter timeout counts as this, since doubling zero would never slow the lapses down.
const LEAST_TIMEOUT: Span = Span::seconds(1);

fn most_at_once(cluster: &Cluster) -> usize {
    (cluster.nodes.len() / 10).max(1)
}

/// When a reservation lapses, unless something ends on its node first.
pub fn lapses_at(cluster: &Cluster, reservation: &Reservation) -> Option<Time> {
    let lapses = cluster.requests[reservation.request].waited.lapsed_on.len().min(DOUBLINGS);
    let timeout = cluster.config.reservation_timeout.0?.max(LEAST_TIMEOUT);
    Some(reservation.progress_at + timeout * (1 << lapses))
}

/// What has to end on a node before an ask fits.
pub fn lacking(node: &Node, ask: &Size) -> Amounts {
    Amounts::over(ask.kinds, |kind| node.lacks(ask, kind))
}

/// Before Serve, so that the room is there for others in the same cycle.
pub fn review(tx: &mut Transaction) {
    let mut kept = 0;
    for reservation in tx.reservations.clone().values() {
        let (request, node) = (&tx.requests[reservation.request], &tx.nodes[reservation.node]);
        let fits = UsageBasis::Now.fits(&node.load, &request.ask, &node.capacity);
        let has_lapsed = lapses_at(tx, reservation).is_some_and(|at| at <= tx.now);
        let cause = if request.unclaimed() == 0 || tx.config.reserve_after.0.is_none() {
            ReservationEnd::Unwanted
        } else if !tx.may_run_on(request, node) || !request.ask.fits_in(&node.capacity) {
            ReservationEnd::NodeUnavailable
        } else if has_lapsed && !fits {
            ReservationEnd::NoProgress
        } else if kept == most_at_once(tx) {
            ReservationEnd::TooMany
        } else {
            kept += 1;
            continue;
        };
        tx.end_reservation(reservation.request, reservation.node, cause);
    }
}

/// After Serve: ends those that are done with, and gives the free ones to the longest blocked.
pub fn reserve(tx: &mut Transaction, passed: &[PassedOver]) {
    use WaitReason::{Patience, PreemptionOff, Protected, RateLimit, VictimFloor};
    let stuck = passed.iter().filter(|it| {
        matches!(it.blocked.reason, VictimFloor | Patience | Protected | RateLimit | PreemptionOff)
    });
    let stuck = stuck.map(|it| it.key);
    let mut standing: HashSet<_> = tx.reservations.values().map(|it| it.request).collect();
    let still_stuck: HashSet<_> = stuck.clone().filter(|key| standing.remove(key)).collect();
    for &Reservation { request, node, served, .. } in tx.reservations.clone().values() {
        if served {
            tx.end_reservation(request, node, ReservationEnd::Served);
        } else if !still_stuck.contains(&request) {
            tx.end_reservation(request, node, ReservationEnd::Unwanted);
        }
    }
    if tx.reservations.len() >= most_at_once(tx) {
        return;
    }

    let (mut sites, now) = (Sites::default(), tx.now);
    let candidate = |key| {
        let request = &tx.requests[key];
        let since = request.waited.since.unwrap_or(now);
        let is_due = tx.config.reserve_after.has_passed(since, now);
        (is_due && sites.find(tx, request).is_some()).then_some((since, request.seq, key))
    };
    let mut due: Vec<_> = stuck.filter_map(candidate).collect();
    due.sort_unstable();
    for (.., key) in due {
        let request = &tx.requests[key];
        let Some(node) = sites.find(tx, request).map(|node| &tx.nodes[node]) else {
            continue;
        };
        let lacking = lacking(node, &request.ask);
        tx.record(Event::ReservationMade(ReservationMade {
            node: node.id.clone(),
            app: tx.apps[request.app].id.clone(),
            request: request.id.clone(),
            lacking: tx.dimensions.totals(&lacking, lacking.positive()),
        }));
        if tx.reservations.len() == most_at_once(tx) {
            return;
        }
        sites = Sites::default();
    }
}

/// When a reservation could next lapse, or be made.
pub fn next_change(cluster: &Cluster, now: Time) -> Option<Time> {
    let lapses = cluster.reservations.values().filter_map(|it| lapses_at(cluster, it));
    let is_full = cluster.reservations.len() >= most_at_once(cluster);
    let waiting = cluster.index.waiting_apps.values().take_while(|_| !is_full);
    let mut sites = Sites::default();
    let due = waiting.flat_map(|&app| cluster.apps[app].pending.values()).filter_map(|&key| {
        let request = &cluster.requests[key];
        let due = cluster.config.reserve_after.deadline(request.waited.since?)?;
        (due > now && sites.find(cluster, request).is_some()).then_some(due)
    });
    lapses.chain(due).filter(|&at| at > now).min()
}

/// Room on another's reserved node, which yields to a claim from a queue that is owed it.
pub fn yielding(cluster: &Cluster, preemption: &PreemptionRequest) -> Option<(Level, NodeKey)> {
    let request = preemption.request;
    let has_room = |reservation: &Reservation| {
        let node = &cluster.nodes[reservation.node];
        let lca_depth = cluster.lca_depth(request.app, cluster.requests[reservation.request].app);
        (lca_depth < cluster.leaf(request.app).depth()
            && preemption.causes.contains(lca_depth)
            && UsageBasis::Settled.fits(&node.load, &request.ask, &node.capacity)
            && cluster.may_run_on(request, node)
            && !node.is_crowded())
        .then(|| (cluster.level_of(&request.spec.locality, node), node.seq, reservation.node))
    };
    cluster.reservations.values().filter_map(has_room).min().map(|(level, _, node)| (level, node))
}

/// The node that a request would reserve, by the address of its ask where nothing else matters.
#[derive(Default)]
struct Sites(HashMap<usize, Option<NodeKey>>);

impl Sites {
    fn find(&mut self, cluster: &Cluster, request: &Request) -> Option<NodeKey> {
        let node = match request.spec.locality.has_hard_constraints()
            || !request.waited.lapsed_on.is_empty()
        {
            true => site(cluster, request),
            false => {
                let known = self.0.entry(Arc::as_ptr(&request.ask).addr());
                *known.or_insert_with(|| site(cluster, request))
            }
        };
        node.filter(|_| {
            !cluster.reservations.contains_key(&cluster.apps[request.app].seq)
                && UsageBasis::Now.fits_every_max(cluster, request.app, &request.ask)
        })
    }
}

fn site(cluster: &Cluster, request: &Request) -> Option<NodeKey> {
    let ask = &request.ask;
    let rank = |node: &Node| {
        let lapses = request.waited.lapsed_on.iter().filter(|id| **id == node.id).count();
        let lacking = lacking(node, ask);
        let part = |kind| lacking[kind] as f64 / cluster.capacity[kind] as f64;
        (lapses, quantize(ask.kinds.into_iter().map(part).fold(0.0, f64::max)), node.seq)
    };
    let (key, node) = (cluster.nodes.iter())
        .filter(|(_, node)| node.reserved_for.is_none() && ask.fits_in(&node.capacity))
        .filter(|(_, node)| cluster.may_run_on(request, node))
        .min_by_key(|(_, node)| rank(node))?;
    // Where whatever ends next makes the room, nothing can refill it first: fair order suffices.
    let lacking = lacking(node, ask);
    let is_too_small =
        |it: &Container| !it.is_leaving() && ask.kinds.any(|k| it.size[k] < lacking[k]);
    node.containers.iter().any(is_too_small).then_some(key)
}
