//! The Observe step: under `observe_only`, recording the claims that would have been made.

use std::sync::Arc;

use uuid::Uuid;

use super::allocate::{PassedOver, allocate};
use crate::cluster::{Advice, Claim, Cluster, Event, IdGenerator, Seq, Transaction};
use crate::planner::policy::starvation::StarvationTimers;
use crate::planner::search::allocator::Allocator;

/// Runs Allocate on a copy of the state in which preemption is on, and records its claims as
/// advice. A request gets advice from one cycle only, for as long as it stays blocked.
pub fn observe(
    tx: &mut Transaction,
    timers: &StarvationTimers,
    last_before_cycle: Seq,
    passed: &[PassedOver],
    ids: &mut IdGenerator,
) {
    let preemption = &tx.config.preemption;
    let is_new = |request| !tx.requests[request].waited.advised;
    if !preemption.enabled || !preemption.observe_only || !passed.iter().any(|it| is_new(it.key)) {
        return;
    }
    let mut copy = Cluster::clone(tx);
    Arc::make_mut(&mut copy.config).preemption.observe_only = false;
    let mut trial = Transaction::new(&mut copy, tx.now);
    allocate(&mut trial, Allocator::new(timers, last_before_cycle), Uuid::nil(), ids);

    let blocked: foldhash::HashSet<_> = passed.iter().map(|it| it.key).collect();
    let claims = copy.claims.range(tx.seq + 1..).map(|(_, claim)| claim);
    let claims = claims.filter(|claim| blocked.contains(&claim.request) && is_new(claim.request));
    for advice in claims.filter_map(|claim| advice(&copy, claim)).collect::<Vec<_>>() {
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
