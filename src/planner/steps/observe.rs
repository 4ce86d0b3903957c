//! Holding preemption back: a limit for each minute, and a mode that only records.

use std::sync::Arc;

use uuid::Uuid;

use super::allocate::{PassedOver, allocate};
use crate::cluster::{Advice, Claim, Cluster, Event, Ids, Seq, Span, Time, Transaction};
use crate::planner::policy::starvation::StarvationTimers;
use crate::planner::search::allocator::Allocator;

const MINUTE: Span = Span::minutes(1);

/// The victims of the minute up to `now`, each with when it stops counting.
pub fn counted_until(cluster: &Cluster, now: Time) -> impl Iterator<Item = (Time, u32)> {
    let victims = cluster.recent_victims.iter().map(|(&at, &count)| (at + MINUTE, count));
    victims.filter(move |&(until, _)| until > now)
}

pub fn allows(cluster: &Cluster, now: Time, victims: u32) -> bool {
    let recent = || counted_until(cluster, now).map(|(_, count)| count).sum::<u32>();
    let limit = cluster.config.preemption.max_victims_per_minute;
    victims == 0 || limit.is_none_or(|limit| recent() + victims <= limit)
}

/// Serves a clone in which preemption is on, and records its claims: for each request, those of
/// the first cycle that has any while it stays blocked.
pub fn observe(
    tx: &mut Transaction,
    timers: &StarvationTimers,
    last: Seq,
    passed: &[PassedOver],
    ids: &mut Ids,
) {
    let preemption = &tx.config.preemption;
    let is_new = |request| !tx.requests[request].waited.advised;
    if !preemption.enabled || !preemption.observe_only || !passed.iter().any(|it| is_new(it.key)) {
        return;
    }
    let mut supposed = Cluster::clone(tx);
    Arc::make_mut(&mut supposed.config).preemption.observe_only = false;
    let mut trial = Transaction::new(&mut supposed, tx.now);
    allocate(&mut trial, Allocator::new(timers, last), Uuid::nil(), ids);

    let blocked: foldhash::HashSet<_> = passed.iter().map(|it| it.key).collect();
    let claims = supposed.claims.range(tx.seq + 1..).map(|(_, claim)| claim);
    let claims = claims.filter(|claim| blocked.contains(&claim.request) && is_new(claim.request));
    for advice in claims.filter_map(|claim| advice(&supposed, claim)).collect::<Vec<_>>() {
        tx.record(Event::PreemptionAdvised(Box::new(advice)));
    }
}

fn advice(cluster: &Cluster, claim: &Claim) -> Option<Advice> {
    let records = claim.preemptions.iter().map(|id| &cluster.preemptions[id]);
    let first = records.clone().next()?;
    Some(Advice {
        app: first.claimant.app.clone(),
        queue: first.claimant.queue.clone(),
        request: first.claimant.request.clone(),
        resources: first.claimant.resources.clone(),
        node: first.node.clone(),
        victims: records.map(|record| record.victim.clone()).collect(),
        reason: first.reason.clone(),
        choice: first.choice,
    })
}
