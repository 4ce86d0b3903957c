//! The end of a cycle: logging the clocks and what was passed over, and summing up the plan.

use std::collections::BTreeMap;

use uuid::Uuid;

use crate::cluster::event::{PlanMade, RequestRef, StarvationChanged};
use crate::cluster::{
    Blocked, Clocks, Cluster, Event, Fact, Journal, Plan, Position, ProtectedQueue, Share,
};
use crate::planner::policy::starvation::Look;

pub fn conclude(
    journal: &mut Journal,
    id: Uuid,
    start: Position,
    first_look: &Look,
    blocked: Vec<Blocked>,
) -> Plan {
    let acted = journal.seq > start.seq;
    log_clocks(journal, first_look);
    let blocked_changed = log_blocked(journal, &blocked);

    let mut plan = Plan::passing_over(journal, id, journal.now, blocked);
    let listed =
        |queues: &[ProtectedQueue]| queues.iter().map(|it| it.queue.clone()).collect::<Vec<_>>();
    if acted || blocked_changed || listed(&plan.protected) != listed(&journal.protected) {
        let protected = plan.protected.clone();
        journal.record(Event::PlanMade(PlanMade { plan: id, first: start.seq + 1, protected }));
    }

    journal.events[start.events..].iter().for_each(|event| plan.include(event));
    let decided = journal.facts[start.facts..].iter().filter_map(|fact| match fact {
        Fact::Preemption(record) if record.plan == id => Some((record.seq, record)),
        _ => None,
    });
    let latest: BTreeMap<_, _> = decided.collect();
    plan.preemptions = latest.into_values().map(|record| (**record).clone()).collect();
    plan
}

/// Looks at the clocks again, and logs those that differ from the state's.
pub fn log_clocks(journal: &mut Journal, first_look: &Look) {
    let placed = journal.events.iter().filter_map(|event| match event {
        Event::ContainerPlaced(placed) => journal.app_key(&placed.app),
        _ => None,
    });
    let grown: foldhash::HashSet<_> = placed.collect();
    for (entity, Clocks { fair_share, min_share }) in
        first_look.changes(journal, |app| grown.contains(&app))
    {
        let (queue, app) = journal.names(entity);
        journal.record(Event::StarvationChanged(StarvationChanged {
            queue,
            app,
            fair_share,
            min_share,
        }));
    }
}

/// Logs how the blocked requests differ from those of the cycle before. True if they do.
fn log_blocked(journal: &mut Journal, blocked: &[Blocked]) -> bool {
    let (before, mut news) = (journal.seq, Vec::new());
    // Both are in the order of app and request.
    let mut current = blocked.iter().peekable();
    for ((app, request), (_, reason)) in &journal.blocked.clone() {
        let place = |it: &Blocked| (&it.app, &it.request).cmp(&(app, request));
        news.extend(std::iter::from_fn(|| current.next_if(|it| place(it).is_lt())));
        match current.next_if(|it| place(it).is_eq()) {
            Some(same) => news.extend((same.reason != *reason).then_some(same)),
            None => {
                let (app, request) = (app.clone(), request.clone());
                journal.record(Event::RequestUnblocked(RequestRef { app, request }));
            }
        }
    }
    for new in news.into_iter().chain(current) {
        journal.record(Event::RequestBlocked(new.clone()));
    }
    journal.seq > before
}

/// The leaves that are over their fair share and may not be preempted.
pub fn protected_queues(cluster: &Cluster) -> Vec<ProtectedQueue> {
    let kinds = cluster.dimensions.all();
    let excess_of = |&key| {
        let queue =
            Some(&cluster.queues[key]).filter(|it| it.is_leaf() && !it.settings.preemptable)?;
        let share = &cluster.shares()[key].fair.share;
        let excess =
            Share::over(kinds, |kind| (queue.load.usage[kind] as f64 - share[kind]).max(0.0));
        kinds.any(|kind| excess[kind] > 0.0).then(|| ProtectedQueue {
            queue: queue.name.clone(),
            excess: cluster.dimensions.portion(&excess, kinds),
        })
    };
    cluster.index.queues.values().filter_map(excess_of).collect()
}
