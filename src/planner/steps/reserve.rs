//! The Reserve step: making and ending reservations.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use crate::cluster::event::ReservationMade;
use crate::cluster::{
    Cluster, Event, NodeKey, RequestKey, Reservation, ReservationEnd, Seq, Size, Time, Transaction,
};
use crate::planner::backlog::{Backlog, Cohort, Extremes, Likeness, Subtree};
use crate::planner::policy::reservation::{
    choose_node, could_choose_node, lapses_at, may_reserve, most_at_once,
};
use crate::planner::policy::room::{UsageBasis, lacking};
use crate::planner::round::Round;
use crate::planner::search::probe;

/// Ends the reservations that no longer hold. This comes before Allocate, so that others can have
/// the room in the same cycle.
pub fn review(tx: &mut Transaction) {
    let mut kept = 0;
    for reservation in tx.reservations.clone().values() {
        let (request, node) = (&tx.requests[reservation.request], &tx.nodes[reservation.node()]);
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
        tx.end_reservation(request.app, cause);
    }
}

/// Ends the reservations that Allocate has made needless.
pub fn release(tx: &mut Transaction) {
    for &Reservation { request, served, .. } in tx.reservations.clone().values() {
        if served {
            tx.end_reservation(tx.requests[request].app, ReservationEnd::Served);
        } else if !tx.blocked_as(&tx.requests[request]).is_some_and(may_reserve) {
            tx.end_reservation(tx.requests[request].app, ReservationEnd::Unwanted);
        }
    }
}

/// Reserves nodes for the requests that have been blocked longest. Returns when the next one will
/// have been blocked for long enough.
pub fn reserve(tx: &mut Transaction, backlog: &Backlog, round: &mut Round) -> Option<Time> {
    let from = round.reserve_from.take();
    let mut steps_left = round.budget.0 / 2;
    // A request that only another's new reservation gives a node waits for the next cycle.
    let mut before = Prospects { cluster: Cluster::clone(tx), by_ask: HashMap::default() };
    let mut longest_first = ByBlockedSince::default();
    for (cohort, members) in backlog.cohorts() {
        if !matches!(cohort, Cohort::Alone(app) if tx.reservations.contains_key(&tx.apps[app].seq))
        {
            longest_first.add(members);
        }
    }
    while tx.reservations.len() < most_at_once(tx) {
        let (blocked @ (since, _), members) = longest_first.0.pop_first()?;
        let due = tx.config.reserve_after.deadline(since)?;
        if due > tx.now {
            return Some(due);
        } else if from.is_some_and(|from| blocked < from) {
            members.halves().into_iter().flatten().for_each(|half| longest_first.add(half));
            continue;
        } else if steps_left == 0 && from != Some(blocked) {
            round.reserve_from = Some(blocked);
            return None;
        }
        steps_left = steps_left.saturating_sub(tx.nodes.len() as u64);
        let has_changed = tx.seq > before.cluster.seq;
        if !before.could_reserve(members) || (has_changed && !could_reserve(tx, members)) {
            continue;
        }
        let request = match members.halves() {
            Some(halves) if members.likeness() < Likeness::Class => {
                halves.iter().for_each(|half| longest_first.add(half));
                continue;
            }
            _ => longest_first.take_longest(members),
        };
        let has_one = tx.reservations.contains_key(&tx.apps[tx.requests[request].app].seq);
        if let Some(node) = choose_node(tx, &tx.requests[request]).filter(|_| !has_one) {
            make_reservation(tx, request, node);
        }
    }
    None
}

/// The groups that have a member which may reserve, by the one that has been blocked longest.
#[derive(Default)]
struct ByBlockedSince<'b>(BTreeMap<(Time, Seq), &'b Subtree>);

impl<'b> ByBlockedSince<'b> {
    fn add(&mut self, members: &'b Subtree) {
        self.0.extend(members.group.longest_blocked.map(|blocked| (blocked, members)));
    }

    /// Adds all members of a group but the one that has been blocked longest, and returns that.
    fn take_longest(&mut self, mut members: &'b Subtree) -> RequestKey {
        while let Some([one, other]) = members.halves() {
            let is_in_one = one.group.longest_blocked == members.group.longest_blocked;
            self.add(if is_in_one { other } else { one });
            members = if is_in_one { one } else { other };
        }
        members.group.line.least.1
    }
}

/// Who has a node to reserve in one state.
struct Prospects {
    cluster: Cluster,
    /// The classes of all leaves that may run anywhere share these answers.
    by_ask: HashMap<Arc<Size>, bool>,
}

impl Prospects {
    fn could_reserve(&mut self, members: &Subtree) -> bool {
        let cluster = &self.cluster;
        let member = &cluster.requests[members.group.line.least.1];
        let is_shared = members.likeness() == Likeness::Class
            && !member.spec.locality.has_hard_constraints()
            && member.waited.lapsed_on.is_empty()
            && UsageBasis::Now.fits_every_max(cluster, member.app, &member.ask);
        let answer = || could_reserve(cluster, members);
        if is_shared {
            *self.by_ask.entry(member.ask.clone()).or_insert_with(answer)
        } else {
            answer()
        }
    }
}

/// This is false if no member has a node to reserve.
fn could_reserve(cluster: &Cluster, members: &Subtree) -> bool {
    let member = &cluster.requests[members.group.line.least.1];
    match members.likeness() {
        Likeness::Nothing => true,
        Likeness::Class => choose_node(cluster, member).is_some(),
        Likeness::Kinds | Likeness::Site | Likeness::Ask => {
            let Extremes { least, most } = probe::bounds(cluster, member, members);
            could_choose_node(cluster, &least, &most.ask)
        }
    }
}

pub fn make_reservation(tx: &mut Transaction, request: RequestKey, node: NodeKey) {
    let (request, node) = (&tx.requests[request], &tx.nodes[node]);
    let lacking = lacking(node, &request.ask);
    tx.record(Event::ReservationMade(ReservationMade {
        node: node.id.clone(),
        app: tx.apps[request.app].id.clone(),
        request: request.id.clone(),
        lacking: tx.dimensions.totals(&lacking, lacking.positive()),
        members: Vec::new(),
    }));
}
