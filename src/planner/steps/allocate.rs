//! Serving pending units one at a time, in fair order.

use uuid::Uuid;

use crate::cluster::event::{ClaimMade, ContainerPlaced, VictimWarned};
use crate::cluster::{AppKey, Blocked, Event, Ids, Journal, NodeKey, RequestKey, Span};
use crate::planner::policy::cause::Ladder;
use crate::planner::policy::floors::{self, Prey};
use crate::planner::policy::order::Order;
use crate::planner::policy::starvation::Look;
use crate::planner::search::allocator::{Advisor, Served, Verdict};
use crate::planner::search::victims::Selection;

/// Placements and claims in one cycle, so that one transaction has a bounded size. The rest are
/// served in the next cycle.
const UNITS_PER_CYCLE: usize = 100_000;

pub struct PassedOver {
    pub key: RequestKey,
    pub blocked: Blocked,
}

/// Returns the starved requests that were passed over, by app and request.
pub fn serve(
    journal: &mut Journal,
    mut advisor: Advisor,
    plan: Uuid,
    ids: &mut Ids,
) -> Vec<PassedOver> {
    let mut order = Order::new(journal, journal.now);
    let (mut passed, mut served, mut before) = (Vec::new(), 0, Vec::new());
    while served < UNITS_PER_CYCLE
        && let Some(key) = order.next()
    {
        let request = &journal.requests[key];
        let (app, advice) = (request.app, advisor.advise(journal, request));
        let settled = |entity| journal.load(entity).settled;
        if !matches!(advice, Verdict::Wait { .. }) {
            before.clear();
            before.extend(journal.branch(app, 0).map(settled));
        }
        let node = match advice {
            Verdict::Place(node) => {
                place(journal, key, node, None, ids);
                node
            }
            Verdict::Claim(proposal) => {
                let selection = &proposal.selection;
                for victim in claim(journal, advisor.look, key, selection, plan, ids) {
                    order.note_change(journal, victim);
                }
                selection.node
            }
            Verdict::Wait { reason, starved } => {
                if starved {
                    let (app, request) = (journal.apps[app].id.clone(), request.id.clone());
                    passed.push(PassedOver { key, blocked: Blocked { app, request, reason } });
                }
                order.pass_over();
                continue;
            }
        };
        served += 1;
        advisor.note_change(journal, &Served { node, app, before: &before });
        if journal.requests[key].unclaimed() == 0 {
            order.pass_over();
        }
        order.note_change(journal, app);
    }
    passed.sort_by(|PassedOver { blocked: one, .. }, PassedOver { blocked: other, .. }| {
        (&one.app, &one.request).cmp(&(&other.app, &other.request))
    });
    passed
}

pub fn place(
    journal: &mut Journal,
    key: RequestKey,
    node: NodeKey,
    claim: Option<Uuid>,
    ids: &mut Ids,
) {
    let request = &journal.requests[key];
    journal.record(Event::ContainerPlaced(ContainerPlaced {
        container: ids.next(journal.now).into(),
        node: journal.nodes[node].id.clone(),
        app: journal.apps[request.app].id.clone(),
        request: request.id.clone(),
        index: request.next_index(),
        claim,
    }));
}

/// Records a claim and its victims, each with the numbers as they stood before it. Returns the
/// victims' apps.
fn claim(
    journal: &mut Journal,
    look: &Look,
    key: RequestKey,
    selection: &Selection,
    plan: Uuid,
    ids: &mut Ids,
) -> Vec<AppKey> {
    let (now, request) = (journal.now, &journal.requests[key]);
    let (id, node) = (ids.next(now), &journal.nodes[selection.node]);
    let victims: Vec<_> = selection.victims(journal).collect();
    let prey: Vec<_> = victims
        .iter()
        .map(|&(app, victim)| Prey {
            app,
            fork: journal.fork(request.app, app),
            size: &victim.size,
        })
        .collect();
    let grace = prey.iter().map(|prey| journal.leaf(prey.app).settings.grace).max();

    let mut events = vec![Event::ClaimMade(Box::new(ClaimMade {
        claim: id,
        plan,
        node: node.id.clone(),
        app: journal.apps[request.app].id.clone(),
        request: request.id.clone(),
        kill_at: now + grace.unwrap_or(Span::ZERO),
        choice: selection.choice,
    }))];
    let ladder = Ladder::of(journal, request);
    for (((app, victim), prey), floors) in
        victims.iter().zip(&prey).zip(floors::checks(journal, &prey, selection.pass()))
    {
        let cause = ladder.cause(journal, look, prey.fork).expect("a victim is taken for a cause");
        events.push(Event::VictimWarned(Box::new(VictimWarned {
            preemption: ids.next(now),
            claim: id,
            container: victim.id.clone(),
            node: node.id.clone(),
            app: journal.apps[*app].id.clone(),
            reason: cause.reason(journal),
            floors,
        })));
    }
    let apps = prey.iter().map(|prey| prey.app).collect();
    events.into_iter().for_each(|event| journal.record(event));
    apps
}
