//! The Allocate step: placing or claiming for pending units and gangs, one at a time, in fair order.
//!
//! Requests that must wait are passed over by the group. The outcome is that of visiting each.

mod fair_order;
mod line;
mod record;

use smallvec::{SmallVec, smallvec};
use uuid::Uuid;

use self::fair_order::FairOrder;
use self::line::{Change, Turn};
use self::record::claim;
pub use self::record::{members, place, start_gang};
use super::blocked;
use crate::cluster::{AppKey, Cluster, IdGenerator, Name, NodeKey, RequestKey, Time, Transaction};
use crate::planner::backlog::{Backlog, Extremes, Group};
use crate::planner::policy::priority;
use crate::planner::round::{Round, Spending};
use crate::planner::search::allocated::Allocated;
use crate::planner::search::allocator::{Allocator, Decision, Room};
use crate::planner::search::dominance::rule_out;
use crate::planner::search::ruling::Ruling;

/// What became of the requests that were passed over.
pub struct PassedOver {
    pub changes: blocked::Changes,
    pub rulings: Vec<Ruling>,
}

pub fn allocate(
    tx: &mut Transaction,
    backlog: &Backlog,
    round: &mut Round,
    mut allocator: Allocator,
    plan: Uuid,
    ids: &mut IdGenerator,
) -> PassedOver {
    let mut order = FairOrder::new(tx, backlog, round, tx.now);
    let mut spending = Spending::new(round);
    let mut rulings = Vec::new();
    while spending.may_serve()
        && let Some(turn) = order.next()
    {
        let request = &tx.requests[turn.request];
        let leaf = tx.apps[request.app].queue;
        allocator.looks_for_victims = spending.attends_to(leaf);
        let decision = allocator.decide(tx, request);
        if let Decision::Wait { .. } = decision {
            let ruling = rule(&mut allocator, tx, turn);
            let may_go_on = spending.passed(leaf, allocator.steps());
            let Some(ruling) = ruling else {
                order.split();
                continue;
            };
            if allocator.looks_for_victims {
                order.pass_over(tx, ruling.blocked_as);
                rulings.push(ruling);
            } else {
                order.skip();
            }
            if !may_go_on {
                order.suspend_leaf();
            }
        } else if turn.is_for_several() {
            order.split();
        } else {
            let (app, events_before) = (request.app, tx.events.len());
            let starts_gang = matches!(decision, Decision::Place(Room::Gang(_)));
            let victims = serve(tx, &mut allocator, turn.request, decision, plan, ids);
            spending.served(tx.events.len() - events_before, allocator.steps());
            order.note_served(tx, starts_gang);
            victims.into_iter().chain([app]).for_each(|app| order.note_change(tx, app));
        }
    }
    let (mut changes, leaves) = order.finish();
    let has_cut_changes = cut(&mut changes, spending.most_changes());
    spending.close(leaves, has_cut_changes);

    let open = changes.into_iter().flatten().map(|Change { request, reason, .. }| {
        let request = &tx.requests[request];
        ((tx.apps[request.app].id.clone(), request.id.clone()), reason)
    });
    // A gang that has started has opened the other requests of its app again.
    let is_open = |(app, id): &&(Name, Name)| {
        tx.request_key(app, id).is_some_and(|it| tx.requests[it].is_open())
    };
    let closed = backlog.closed().filter(|id| !is_open(id)).map(|id| (id.clone(), None));
    PassedOver { changes: closed.chain(open).collect(), rulings }
}

/// Keeps about `most` changes, and tells whether it dropped any. The lines share that number
/// equally, so that one that keeps changing cannot hold up the others, and each keeps its first.
fn cut(lines: &mut Vec<Vec<Change>>, mut most: usize) -> bool {
    lines.retain(|changes| !changes.is_empty());
    lines.sort_by_key(Vec::len);
    let mut has_cut = false;
    for (lines_left, changes) in (1..=lines.len()).rev().zip(lines) {
        let part = (most / lines_left).max(1);
        if changes.len() > part {
            changes.select_nth_unstable_by_key(part, |change| change.position);
            changes.truncate(part);
            has_cut = true;
        }
        most = most.saturating_sub(changes.len());
    }
    has_cut
}

/// The turn's request must wait. This rules on all whose turn it is, if it can.
fn rule(allocator: &mut Allocator, cluster: &Cluster, turn: Turn) -> Option<Ruling> {
    let Turn { request, members } = turn;
    // The cause `priority` comes to each request at its own age.
    let (own, now) = (&cluster.requests[request], allocator.timers.now);
    let made_at = members.map_or(Extremes::only(own.made_at), |members| members.group.made_at);
    let precedes =
        priority::cause_from(cluster, own).filter(|&at| at + (made_at.most - own.made_at) > now);
    let first_precedes_at = precedes.map_or(Time::LAST, |at| at - (own.made_at - made_at.least));
    if first_precedes_at <= now {
        return None;
    }
    let ruling = match members {
        Some(members) => rule_out(allocator, cluster, request, members),
        None => Ruling::of_class(allocator, cluster, request, &Group::of(cluster, request, None)),
    }?;
    Some(Ruling { until: ruling.until.min(first_precedes_at), ..ruling })
}

/// Carries out a decision to place or to claim, and returns the app of each victim.
pub fn serve(
    tx: &mut Transaction,
    allocator: &mut Allocator,
    request: RequestKey,
    decision: Decision,
    plan: Uuid,
    ids: &mut IdGenerator,
) -> Vec<AppKey> {
    let app = tx.requests[request].app;
    let before: SmallVec<[_; 4]> =
        tx.branch(app, 0).map(|entity| tx.load(entity).settled).collect();
    let changes_costs =
        matches!(decision, Decision::Place(_)) && priority::would_be_outranked_anew(tx, app);
    let (nodes, victims): (SmallVec<[NodeKey; 4]>, _) = match decision {
        Decision::Place(Room::Unit(node)) => {
            place(tx, request, node, None, ids);
            (smallvec![node], Vec::new())
        }
        Decision::Place(Room::Gang(holds)) => {
            start_gang(tx, request, &holds, None, ids);
            (holds.iter().map(|hold| hold.node).collect(), Vec::new())
        }
        Decision::Claim(proposal) => {
            let selection = &proposal.selection;
            let mut nodes: SmallVec<_> =
                selection.nodes().chain(selection.victim_nodes()).collect();
            nodes.dedup();
            (nodes, claim(tx, allocator.timers, request, selection, plan, ids))
        }
        Decision::Wait { .. } => return Vec::new(),
    };
    if changes_costs {
        allocator.forget_costs();
    }
    allocator
        .note_change(tx, &Allocated { nodes: &nodes, victims: &victims, app, before: &before });
    victims
}
