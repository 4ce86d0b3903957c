//! The Allocate step: placing or claiming for pending units, one at a time, in fair order.

use uuid::Uuid;

use crate::cluster::event::{ClaimMade, ContainerPlaced, VictimWarned};
use crate::cluster::{AppKey, Blocked, Event, IdGenerator, NodeKey, RequestKey, Span, Transaction};
use crate::planner::policy::cause::ClaimantPath;
use crate::planner::policy::floors::{self, Loss};
use crate::planner::policy::order::Order;
use crate::planner::policy::preemption::Selection;
use crate::planner::policy::starvation::StarvationTimers;
use crate::planner::search::allocated::Allocated;
use crate::planner::search::allocator::{Allocator, Decision};

/// A cycle makes at most this many placements and claims, so that its transaction has a bounded
/// size. The rest wait for the next cycle.
const UNITS_PER_CYCLE: usize = 100_000;

/// A starved request that got neither a container nor a claim.
pub struct PassedOver {
    pub key: RequestKey,
    pub blocked: Blocked,
}

/// Returns the starved requests that were passed over, sorted by app and request.
pub fn allocate(
    tx: &mut Transaction,
    mut allocator: Allocator,
    plan: Uuid,
    ids: &mut IdGenerator,
) -> Vec<PassedOver> {
    let mut order = Order::new(tx, tx.now);
    let mut passed = Vec::new();
    let mut before = Vec::new();
    let mut allocated = 0;
    while allocated < UNITS_PER_CYCLE
        && let Some(key) = order.next()
    {
        let request = &tx.requests[key];
        let app = request.app;
        let decision = allocator.decide(tx, request);
        let settled = |entity| tx.load(entity).settled;
        if !matches!(decision, Decision::Wait { .. }) {
            before.clear();
            before.extend(tx.branch(app, 0).map(settled));
        }
        let node = match decision {
            Decision::Place(node) => {
                place(tx, key, node, None, ids);
                node
            }
            Decision::Claim(proposal) => {
                let selection = &proposal.selection;
                for victim in claim(tx, allocator.timers, key, selection, plan, ids) {
                    order.note_change(tx, victim);
                }
                selection.node
            }
            Decision::Wait { reason, starved } => {
                if starved {
                    let (app, request) = (tx.apps[app].id.clone(), request.id.clone());
                    passed.push(PassedOver { key, blocked: Blocked { app, request, reason } });
                }
                order.pass_over();
                continue;
            }
        };
        allocated += 1;
        allocator.note_change(tx, &Allocated { node, app, before: &before });
        if tx.requests[key].unclaimed() == 0 {
            order.pass_over();
        }
        order.note_change(tx, app);
    }
    passed.sort_by(|PassedOver { blocked: one, .. }, PassedOver { blocked: other, .. }| {
        (&one.app, &one.request).cmp(&(&other.app, &other.request))
    });
    passed
}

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
fn claim(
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
