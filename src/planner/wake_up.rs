//! Skipping the cycles that are certain to decide nothing.

use super::policy::floors::protects_any;
use super::policy::patience::{self, work_at_stake};
use super::policy::starvation::StarvationTimers;
use super::search::allocator::{Allocator, widens_at};
use super::steps::{observe, reserve};
use super::{Victims, cycle_taking};
use crate::cluster::{Cluster, Ids, Name, Plan, Request, Seq, Span, Time, Transaction, WaitReason};

/// Runs the cycles of one cluster, one after another.
pub struct Planner {
    ids: Ids,
    victims: Victims,
    /// After a cycle that logged nothing: the state it saw, and until when time changes nothing.
    rest: Option<(Seq, Time)>,
}

impl Planner {
    pub fn new(ids: Ids) -> Self {
        Self { ids, victims: Victims::Cheapest, rest: None }
    }

    pub fn with_victims(self, victims: Victims) -> Self {
        Self { victims, ..self }
    }

    /// The same as [`super::cycle`].
    pub fn cycle(&mut self, tx: &mut Transaction, silent: &[Name]) -> Plan {
        let (seq, now) = (tx.seq, tx.now);
        if silent.is_empty() && self.is_idle(tx, now) {
            return super::steps::finish::idle_plan(tx, self.ids.next(now), now);
        }
        let plan = cycle_taking(self.victims, tx, silent, &mut self.ids);
        self.rest = (tx.seq == seq).then(|| (seq, next_change(tx, now)));
        plan
    }

    /// When a cycle could next log anything, if nothing but time passes.
    pub fn next_wake_up(&self, cluster: &Cluster, now: Time) -> Time {
        self.rest.filter(|_| self.is_idle(cluster, now)).map_or(now, |(_, until)| until)
    }

    /// Whether a cycle with no silent node would log nothing.
    pub fn is_idle(&self, cluster: &Cluster, now: Time) -> bool {
        self.rest.is_some_and(|(seq, until)| seq == cluster.seq && now < until)
    }
}

/// The first moment after `now` at which time alone can change a decision.
fn next_change(cluster: &Cluster, now: Time) -> Time {
    let (config, index) = (&cluster.config, &cluster.index);
    let mut moments = Vec::new();
    for (waits, timeout) in
        [(&index.unreported, config.start_timeout), (&index.dying, config.kill_timeout)]
    {
        moments.extend(waits.get_min().and_then(|&((since, _), _)| timeout.deadline(since)));
    }
    moments.extend(cluster.claims.values().map(|claim| claim.kill_at));
    moments.extend(cluster.drain_warnings().map(|warning| warning.kill_at));
    moments.extend(reserve::next_change(cluster, now));
    if config.preemption.max_victims_per_minute.is_some() {
        moments.extend(observe::counted_until(cluster, now).map(|(until, _)| until));
    }

    let timers = StarvationTimers::first(cluster, now);
    let alarms =
        timers.entities().iter().filter_map(|&entity| timers.next_timeout(cluster, entity));
    moments.extend(alarms.map(|(at, _)| at));

    if config.locality_wait > Span::ZERO {
        let pending =
            index.waiting_apps.values().flat_map(|&app| cluster.apps[app].pending.values());
        for request in pending.map(|&request| &cluster.requests[request]) {
            let levels = request.spec.locality.levels().iter();
            moments.extend(levels.map(|&level| widens_at(cluster, request, level)));
        }
    }
    // Whoever is blocked may have victims, or cheaper ones, once a `min_runtime` is over.
    if !cluster.blocked.is_empty() && protects_any(cluster) {
        for (app, _) in cluster.apps.iter() {
            let min_runtime = cluster.leaf(app).settings.min_runtime;
            if min_runtime > Span::ZERO {
                moments
                    .extend(cluster.containers_of(app).map(|(_, it)| it.started_at + min_runtime));
            }
        }
    }
    let backing_off = blocked_by(cluster, &[WaitReason::Backoff]);
    moments.extend(backing_off.map(|request| cluster.apps[request.app].backoff.until));

    let alarm = moments.into_iter().filter(|&moment| moment > now).min().unwrap_or(Time::LAST);
    next_change_in_delayed_claims(cluster, &timers, alarm)
}

fn blocked_by<'a>(
    cluster: &'a Cluster,
    reasons: &'a [WaitReason],
) -> impl Iterator<Item = &'a Request> {
    let blocked = cluster.blocked.iter().filter(|(_, (_, reason))| reasons.contains(reason));
    blocked.filter_map(|((app, id), _)| Some(&cluster.requests[cluster.request_key(app, id)?]))
}

/// When, before `alarm`, a claim that patience or the brake holds back could be judged otherwise:
/// because its patience turns, or because another set of victims has become the cheapest.
///
/// The cost of each set is a straight line in time. So a set that is the cheapest both now and at
/// some later moment is so throughout. If another is cheaper by then, the moment at which the two
/// lines meet is tried next.
fn next_change_in_delayed_claims(
    cluster: &Cluster,
    timers: &StarvationTimers,
    alarm: Time,
) -> Time {
    const TICK: Span = Span::from_millis(1);
    let (now, soonest) = (timers.now, timers.now + TICK);
    let mut allocator = Allocator::new(timers, cluster.seq);
    let (mut wake, mut delayed) = (alarm, Vec::new());
    for request in blocked_by(cluster, &[WaitReason::Patience, WaitReason::RateLimit]) {
        let Some(proposal) = allocator.proposal(cluster, request) else { return soonest };
        if let Some(patience) = &proposal.patience {
            wake = patience.conditions_for(cluster, timers, request).turns().fold(wake, Time::min);
        }
        delayed.push((request, work_at_stake(cluster, &proposal.selection, now)));
    }
    while wake > soonest && !delayed.is_empty() {
        let mut later = Allocator::costing_at(wake - TICK, timers, cluster.seq);
        let overtaken = delayed.iter().filter_map(|&(request, cost)| {
            let rival = work_at_stake(cluster, &later.proposal(cluster, request)?.selection, now);
            // The tie before a set is overtaken may already go the other way.
            Some(patience::after(now, cost.meets(rival)?)? - TICK)
        });
        match overtaken.min().filter(|&earliest| earliest < wake) {
            Some(earliest) => wake = earliest,
            None => break,
        }
    }
    wake.max(soonest)
}
