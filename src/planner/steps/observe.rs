//! The Observe step: under `observe_only`, recording the claims that would have been made.

use std::sync::Arc;

use uuid::Uuid;

use super::allocate::allocate;
use crate::cluster::{
    Advice, Claim, Cluster, Event, IdGenerator, Seq, Span, Time, Transaction, room_by_node,
};
use crate::planner::backlog::Backlog;
use crate::planner::policy::starvation::StarvationTimers;
use crate::planner::round::{Budget, Round};
use crate::planner::search::allocator::Allocator;
use crate::planner::search::ruling::Ruling;

/// Runs Allocate on a copy of the state in which preemption is on, and records its claims as
/// advice. A request gets advice from one cycle only, for as long as it stays blocked. Returns when
/// time alone could next bring new advice.
pub fn observe(
    tx: &mut Transaction,
    timers: &StarvationTimers,
    last_before_cycle: Seq,
    backlog: &Backlog,
    budget: Budget,
    ids: &mut IdGenerator,
) -> Time {
    let preemption = &tx.config.preemption;
    if !preemption.enabled || !preemption.observe_only || tx.blocked.is_empty() {
        return Time::LAST;
    }
    let mut copy = Cluster::clone(tx);
    Arc::make_mut(&mut copy.config).preemption.observe_only = false;
    let mut trial = Transaction::new(&mut copy, tx.now);
    let allocator = Allocator::new(timers, last_before_cycle);
    let round = &mut Round::new(tx.seq, budget);
    let passed = allocate(&mut trial, backlog, round, allocator, Uuid::nil(), ids);

    let claims = copy.claims.range(tx.seq + 1..).map(|(_, claim)| claim).filter(|claim| {
        let request = &tx.requests[claim.request];
        tx.blocked_as(request).is_some() && !request.waited.advised
    });
    for advice in claims.filter_map(|claim| advice(&copy, claim)).collect::<Vec<_>>() {
        tx.record(Event::PreemptionAdvised(Box::new(advice)));
    }
    // Another set of victims may become the cheapest at any time, and need less patience.
    let until =
        |it: &Ruling| if it.delayed.is_some() { tx.now + Span::from_millis(1) } else { it.until };
    passed.rulings.iter().map(until).fold(Time::LAST, Time::min)
}

fn advice(cluster: &Cluster, claim: &Claim) -> Option<Advice> {
    let records = claim.preemptions.iter().map(|id| &cluster.preemptions[id]);
    let first = records.clone().next()?;
    let rooms = if claim.is_for_gang { room_by_node(&claim.holds) } else { Vec::new() };
    Some(Advice {
        app: first.claimant.app.clone(),
        queue: first.claimant.queue.clone(),
        request: first.claimant.request.clone(),
        resources: first.claimant.resources.clone(),
        members: first.claimant.members,
        node: cluster.nodes[claim.node()].id.clone(),
        nodes: rooms.iter().map(|&(node, _)| cluster.nodes[node].id.clone()).collect(),
        victims: records.map(|record| record.victim.clone()).collect(),
        reason: first.reason.clone(),
        choice: first.choice,
    })
}
