//! The Finish step: logging the clocks, and summing up the plan.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::timers::log_clocks;
use crate::cluster::event::PlanMade;
use crate::cluster::{
    AuditRow, Cluster, Event, Plan, ProtectedQueue, Share, Time, Transaction, TransactionMark,
};
use crate::planner::policy::starvation::StarvationTimers;

pub fn finish(
    tx: &mut Transaction,
    id: Uuid,
    start: TransactionMark,
    timers: &StarvationTimers,
) -> Plan {
    let acted = tx.seq > start.seq;
    log_clocks(tx, timers);

    let mut plan = idle_plan(tx, id, tx.now);
    let listed =
        |queues: &[ProtectedQueue]| queues.iter().map(|it| it.queue.clone()).collect::<Vec<_>>();
    if acted || listed(&plan.protected) != listed(&tx.protected) {
        let protected = plan.protected.clone();
        let (first, blocked_count) = (start.seq + 1, Some(plan.blocked_count));
        tx.record(Event::PlanMade(PlanMade { plan: id, first, protected, blocked_count }));
    }

    tx.events[start.events..].iter().for_each(|event| plan.include(event));
    let decided =
        tx.audit_rows[start.audit_rows..].iter().filter_map(|audit_row| match audit_row {
            AuditRow::Preemption(record) if record.plan == id => Some((record.seq, record)),
            _ => None,
        });
    let latest: BTreeMap<_, _> = decided.collect();
    plan.preemptions = latest.into_values().map(|record| (**record).clone()).collect();
    plan
}

/// A plan that does nothing. It counts the requests that are blocked already, and lists none.
pub fn idle_plan(cluster: &Cluster, id: Uuid, at: Time) -> Plan {
    let blocked_count = cluster.blocked.len();
    let protected = if blocked_count == 0 { Vec::new() } else { protected_queues(cluster) };
    Plan { blocked_count, protected, ..Plan::empty(id, at) }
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
