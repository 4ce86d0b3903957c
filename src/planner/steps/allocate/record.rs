//! Logging a placement, or a claim with its victims.

use uuid::Uuid;

use crate::cluster::event::{ClaimMade, ContainerPlaced, VictimWarned};
use crate::cluster::{AppKey, Event, IdGenerator, NodeKey, RequestKey, Span, Transaction};
use crate::planner::policy::cause::ClaimantPath;
use crate::planner::policy::floors::{self, Loss};
use crate::planner::policy::preemption::Selection;
use crate::planner::policy::starvation::StarvationTimers;

pub fn place(
    tx: &mut Transaction,
    key: RequestKey,
    node: NodeKey,
    claim: Option<Uuid>,
    ids: &mut IdGenerator,
) {
    let request = &tx.requests[key];
    tx.record(Event::ContainerPlaced(ContainerPlaced {
        container: ids.next(tx.now).into(),
        node: tx.nodes[node].id.clone(),
        app: tx.apps[request.app].id.clone(),
        request: request.id.clone(),
        index: request.next_index(),
        claim,
    }));
}

/// Records a claim and its victims, each with the numbers as they stood before it. Returns the
/// victims' apps.
pub fn claim(
    tx: &mut Transaction,
    timers: &StarvationTimers,
    key: RequestKey,
    selection: &Selection,
    plan: Uuid,
    ids: &mut IdGenerator,
) -> Vec<AppKey> {
    let now = tx.now;
    let id = ids.next(now);
    let request = &tx.requests[key];
    let node = &tx.nodes[selection.node];
    let victims: Vec<_> = selection.victims(tx).collect();
    let losses: Vec<_> =
        victims.iter().map(|&(app, victim)| Loss::new(tx, request.app, app, victim)).collect();
    let grace = losses.iter().map(|loss| tx.leaf(loss.app).settings.grace).max();

    let mut events = vec![Event::ClaimMade(Box::new(ClaimMade {
        claim: id,
        plan,
        node: node.id.clone(),
        app: tx.apps[request.app].id.clone(),
        request: request.id.clone(),
        kill_at: now + grace.unwrap_or(Span::ZERO),
        choice: selection.choice,
        members: Vec::new(),
    }))];
    let claimant_path = ClaimantPath::of(tx, request);
    for (((app, victim), loss), floors) in
        victims.iter().zip(&losses).zip(floors::checks(tx, &losses, selection.pass()))
    {
        let cause =
            claimant_path.cause(tx, timers, loss.lca_depth).expect("a victim is taken for a cause");
        events.push(Event::VictimWarned(Box::new(VictimWarned {
            preemption: ids.next(now),
            claim: id,
            container: victim.id.clone(),
            node: node.id.clone(),
            app: tx.apps[*app].id.clone(),
            reason: cause.reason(tx),
            floors,
        })));
    }
    let apps = losses.iter().map(|loss| loss.app).collect();
    events.into_iter().for_each(|event| tx.record(event));
    apps
}
