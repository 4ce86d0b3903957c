//! The Reserve step: making and ending reservations.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::allocate::members;
use crate::cluster::event::ReservationMade;
use crate::cluster::{
    Amounts, Cluster, Event, Hold, NodeKey, RequestKey, Reservation, ReservationEnd, Role, Seq,
    Size, Time, Transaction, room_by_node,
};
use crate::planner::backlog::{Backlog, Cohort, Extremes, Likeness, Subtree};
use crate::planner::policy::reservation::{
    Quota, choose, could_choose_node, lapses_at, may_reserve,
};
use crate::planner::policy::room::UsageBasis;
use crate::planner::round::Round;
use crate::planner::search::probe;

/// Ends the reservations that no longer hold. This comes before Allocate, so that others can have
/// the room in the same cycle.
pub fn review(tx: &mut Transaction) {
    let mut kept = Quota::unused(tx);
    for reservation in tx.reservations.clone().values() {
        let &Reservation { request: key, is_for_gang, ref holds, .. } = reservation;
        let (request, rooms) = (&tx.requests[key], reservation.rooms());
        let is_wanted = request.unclaimed() > 0 && tx.still_wants(key, is_for_gang, holds);
        let could_fit = |(node, room): &(NodeKey, Amounts)| {
            room.positive().all(|it| room[it] <= tx.nodes[*node].capacity[it])
        };
        let fits =
            |(node, room): &(NodeKey, Amounts)| UsageBasis::Now.has_room(&tx.nodes[*node], room);
        let cause = if !is_wanted || tx.config.reserve_after.0.is_none() {
            ReservationEnd::Unwanted
        } else if !tx.may_run_as_held(request, holds) || !rooms.iter().all(could_fit) {
            ReservationEnd::NodeUnavailable
        } else if !rooms.iter().all(fits)
            && lapses_at(tx, reservation).is_some_and(|at| at <= tx.now)
        {
            ReservationEnd::NoProgress
        } else if !kept.with(holds, is_for_gang).is_kept() {
            ReservationEnd::TooMany
        } else {
            kept = kept.with(holds, is_for_gang);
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
    let mut before =
        Prospects { cluster: Cluster::clone(tx), now: tx.now, by_ask: HashMap::default() };
    let mut longest_first = ByBlockedSince::default();
    for (cohort, members) in backlog.cohorts() {
        if !matches!(cohort, Cohort::Alone(app) if tx.reservations.contains_key(&tx.apps[app].seq))
        {
            longest_first.add(members);
        }
    }
    let mut quota = Quota::of(tx);
    while quota.has_a_node_left(true) {
        let (blocked @ (since, _), members) = longest_first.0.pop_first()?;
        if !quota.has_a_node_left(members.group.has_gang) {
            continue;
        }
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
        if !before.could_reserve(members) || (has_changed && !could_reserve(tx, members, tx.now)) {
            continue;
        }
        let request = match members.halves() {
            Some(halves) if members.likeness() < Likeness::Class => {
                halves.iter().for_each(|half| longest_first.add(half));
                continue;
            }
            _ => longest_blocked(members, |rest| longest_first.add(rest)),
        };
        let app = tx.apps[tx.requests[request].app].seq;
        let has_one = [&before.cluster, &**tx].iter().any(|it| it.reservations.contains_key(&app));
        if let Some(holds) = choose(tx, request, tx.now).filter(|_| !has_one) {
            make_reservation(tx, request, &holds);
            quota = Quota::of(tx);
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
}

/// The member of a group that has been blocked longest. `rest` is given the groups of all others.
fn longest_blocked<'b>(mut members: &'b Subtree, mut rest: impl FnMut(&'b Subtree)) -> RequestKey {
    while let Some([one, other]) = members.halves() {
        let is_in_one = one.group.longest_blocked == members.group.longest_blocked;
        rest(if is_in_one { other } else { one });
        members = if is_in_one { one } else { other };
    }
    members.group.line.least.1
}

/// Who has a node to reserve in one state.
struct Prospects {
    cluster: Cluster,
    now: Time,
    /// The classes of all leaves that may run anywhere share these answers.
    by_ask: HashMap<Arc<Size>, bool>,
}

impl Prospects {
    fn could_reserve(&mut self, members: &Subtree) -> bool {
        let cluster = &self.cluster;
        let member = &cluster.requests[members.group.line.least.1];
        let is_shared = members.likeness() == Likeness::Class
            && !member.spec.locality.has_hard_constraints()
            && member.role == Role::Single
            && member.waited.lapses == 0
            && UsageBasis::Now.fits_every_max(cluster, member.app, &member.ask);
        let answer = || could_reserve(cluster, members, self.now);
        if is_shared {
            *self.by_ask.entry(member.ask.clone()).or_insert_with(answer)
        } else {
            answer()
        }
    }
}

/// This is false if no member has a node to reserve.
fn could_reserve(cluster: &Cluster, members: &Subtree, now: Time) -> bool {
    let key = longest_blocked(members, |_| {});
    let member = &cluster.requests[key];
    match members.likeness() {
        Likeness::Nothing => true,
        Likeness::Class => choose(cluster, key, now).is_some(),
        Likeness::Kinds | Likeness::Site | Likeness::Ask => {
            let Extremes { least, most } = probe::bounds(cluster, member, members);
            could_choose_node(cluster, &least, &most.ask)
        }
    }
}

pub fn make_reservation(tx: &mut Transaction, request: RequestKey, holds: &[Hold]) {
    for hold in holds {
        if let Some(holder) = tx.nodes[hold.node].reserved_for {
            tx.end_reservation(tx.requests[holder].app, ReservationEnd::Displaced);
        }
    }
    let request = &tx.requests[request];
    let mut lacking = Amounts::default();
    for (node, room) in room_by_node(holds) {
        let node = &tx.nodes[node];
        for kind in room.positive() {
            lacking[kind] +=
                (node.load.settled[kind] + room[kind]).saturating_sub(node.capacity[kind]);
        }
    }
    tx.record(Event::ReservationMade(ReservationMade {
        node: tx.nodes[holds[0].node].id.clone(),
        app: tx.apps[request.app].id.clone(),
        request: request.id.clone(),
        lacking: tx.dimensions.totals(&lacking, lacking.positive()),
        members: if request.role == Role::Lead { members(tx, holds) } else { Vec::new() },
    }));
}
