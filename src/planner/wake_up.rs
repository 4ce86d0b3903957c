//! When time alone can next change a decision. A rule that depends on time must add its moments
//! here, or an idle planner sleeps through them.

use super::policy::eligibility::Protection;
use super::policy::patience::{self, work_at_stake};
use super::policy::starvation::StarvationTimers;
use super::policy::{rate_limit, reservation};
use super::search::allocator::{Allocator, widens_at};
use super::search::victims::VictimStrategy;
use crate::cluster::{Cluster, Request, Span, Time, WaitReason};

/// The first moment after `now` at which time alone can change a decision.
pub fn next_change(cluster: &Cluster, now: Time, victims: VictimStrategy) -> Time {
    let (config, index) = (&cluster.config, &cluster.index);
    let mut moments = Vec::new();
    for (waits, timeout) in
        [(&index.unreported, config.start_timeout), (&index.dying, config.kill_timeout)]
    {
        moments.extend(waits.get_min().and_then(|&((since, _), _)| timeout.deadline(since)));
    }
    moments.extend(cluster.claims.values().map(|claim| claim.kill_at));
    moments.extend(cluster.drain_warnings().map(|warning| warning.kill_at));
    moments.extend(reservation::next_change(cluster, now));
    if config.preemption.max_victims_per_minute.is_some() {
        moments.extend(rate_limit::counted_until(cluster, now).map(|(until, _)| until));
    }

    let timers = StarvationTimers::read_all(cluster, now);
    let timeouts =
        timers.entities().iter().filter_map(|&entity| timers.next_timeout(cluster, entity));
    moments.extend(timeouts.map(|(at, _)| at));

    if config.locality_wait > Span::ZERO {
        let pending =
            index.waiting_apps.values().flat_map(|&app| cluster.apps[app].pending.values());
        for request in pending.map(|&request| &cluster.requests[request]) {
            let levels = request.spec.locality.levels().iter();
            moments.extend(levels.map(|&level| widens_at(cluster, request, level)));
        }
    }
    // Whoever is blocked may have victims, or cheaper ones, once a `min_runtime` is over.
    if !cluster.blocked.is_empty() && Protection::is_possible(cluster) {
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

    let latest = moments.into_iter().filter(|&moment| moment > now).min().unwrap_or(Time::LAST);
    next_change_in_delayed_claims(cluster, &timers, victims, latest)
}

fn blocked_by<'a>(
    cluster: &'a Cluster,
    reasons: &'a [WaitReason],
) -> impl Iterator<Item = &'a Request> {
    let blocked = cluster.blocked.iter().filter(|(_, (_, reason))| reasons.contains(reason));
    blocked.filter_map(|((app, id), _)| Some(&cluster.requests[cluster.request_key(app, id)?]))
}

/// When, before `latest`, a claim that patience or the rate limit holds back could be judged
/// otherwise: because its patience turns, or because another set of victims has become the
/// cheapest.
///
/// The cost of each set is a straight line in time. So a set that is the cheapest both now and at
/// some later moment is so throughout. If another is cheaper by then, the moment at which the two
/// lines meet is tried next.
fn next_change_in_delayed_claims(
    cluster: &Cluster,
    timers: &StarvationTimers,
    victims: VictimStrategy,
    latest: Time,
) -> Time {
    const TICK: Span = Span::from_millis(1);
    let now = timers.now;
    let soonest = now + TICK;
    let mut allocator = Allocator::new(timers, cluster.seq).taking(victims);
    let mut wake = latest;
    let mut delayed = Vec::new();
    for request in blocked_by(cluster, &[WaitReason::Patience, WaitReason::RateLimit]) {
        let Some(proposal) = allocator.proposal(cluster, request) else { return soonest };
        if let Some(patience) = &proposal.patience {
            wake = patience.conditions_for(cluster, timers, request).turns().fold(wake, Time::min);
        }
        delayed.push((request, work_at_stake(cluster, &proposal.selection, now)));
    }
    while wake > soonest && !delayed.is_empty() {
        let mut later = Allocator::costing_at(wake - TICK, timers, cluster.seq).taking(victims);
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
