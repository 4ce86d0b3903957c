//! The Reserve step: making and ending reservations.

use foldhash::HashSet;

use super::allocate::PassedOver;
use crate::cluster::event::ReservationMade;
use crate::cluster::{Event, Reservation, ReservationEnd, Transaction, WaitReason};
use crate::planner::policy::reservation::{NodeChoice, lapses_at, most_at_once};
use crate::planner::policy::room::{UsageBasis, lacking};

/// Ends the reservations that no longer hold. This comes before Allocate, so that others can have
/// the room in the same cycle.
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

/// Ends the reservations that Allocate has made needless, and then reserves nodes for the requests
/// that have been blocked longest.
pub fn reserve(tx: &mut Transaction, passed: &[PassedOver]) {
    use WaitReason::{Patience, PreemptionOff, Protected, RateLimit, VictimFloor};
    let blocked = passed.iter().filter(|it| {
        matches!(it.blocked.reason, VictimFloor | Patience | Protected | RateLimit | PreemptionOff)
    });
    let blocked = blocked.map(|it| it.key);
    let mut holders: HashSet<_> = tx.reservations.values().map(|it| it.request).collect();
    let still_blocked: HashSet<_> = blocked.clone().filter(|key| holders.remove(key)).collect();
    for &Reservation { request, node, served, .. } in tx.reservations.clone().values() {
        if served {
            tx.end_reservation(request, node, ReservationEnd::Served);
        } else if !still_blocked.contains(&request) {
            tx.end_reservation(request, node, ReservationEnd::Unwanted);
        }
    }
    if tx.reservations.len() >= most_at_once(tx) {
        return;
    }

    let mut choice = NodeChoice::default();
    let now = tx.now;
    let candidate = |key| {
        let request = &tx.requests[key];
        let since = request.waited.since.unwrap_or(now);
        let is_due = tx.config.reserve_after.has_passed(since, now);
        (is_due && choice.find(tx, request).is_some()).then_some((since, request.seq, key))
    };
    let mut due: Vec<_> = blocked.filter_map(candidate).collect();
    due.sort_unstable();
    for (.., key) in due {
        let request = &tx.requests[key];
        let Some(node) = choice.find(tx, request).map(|node| &tx.nodes[node]) else {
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
        choice = NodeChoice::default();
    }
}
