//! When time alone can next change a decision. A rule that depends on time must add its moments
//! here, or an idle planner sleeps through them.

use super::backlog::Backlog;
use super::policy::patience::{self, work_at_stake};
use super::policy::starvation::StarvationTimers;
use super::policy::{rate_limit, reservation};
use super::search::allocator::Allocator;
use super::search::ruling::Ruling;
use super::search::victims::VictimStrategy;
use crate::cluster::{Cluster, Role, Span, Time};

/// What a cycle has learned of when the waits will change.
pub struct Outlook {
    pub timers: StarvationTimers,
    pub rulings: Vec<Ruling>,
    /// When a request will next have waited long enough for advice.
    pub next_advice: Time,
    /// When the next request will have been blocked for long enough to reserve a node.
    pub next_reservation: Option<Time>,
}

/// The first moment at which time alone can change a decision, after a cycle that logged nothing.
pub fn next_change(
    cluster: &Cluster,
    backlog: &Backlog,
    Outlook { timers, rulings, next_advice, next_reservation }: &Outlook,
    victims: VictimStrategy,
) -> Time {
    let now = timers.now;
    let (config, index) = (&cluster.config, &cluster.index);
    let mut moments = Vec::new();
    for (waits, timeout) in
        [(&index.unreported, config.start_timeout), (&index.dying, config.kill_timeout)]
    {
        moments.extend(waits.get_min().and_then(|&((since, _), _)| timeout.deadline(since)));
    }
    moments.extend(cluster.claims.values().map(|claim| claim.kill_at));
    moments
        .extend([&index.limited, &index.stopping].iter().filter_map(|it| Some(it.get_min()?.0.0)));
    let reservations = cluster.reservations.values();
    moments.extend(reservations.filter_map(|it| reservation::lapses_at(cluster, it)));
    moments.extend(*next_reservation);
    moments.push(*next_advice);
    if config.preemption.max_victims_per_minute.is_some() {
        moments.extend(rate_limit::counted_until(cluster, now).map(|(until, _)| until));
    }

    let timeouts =
        timers.entities().iter().filter_map(|&entity| timers.next_timeout(cluster, entity));
    moments.extend(timeouts.map(|(at, _)| at));
    moments.extend(backlog.next_deadline());

    // Whoever is blocked may have victims, or cheaper ones, once a `min_runtime` is over.
    let has_min_runtime = || cluster.queues.iter().any(|it| it.1.settings.min_runtime > Span::ZERO);
    if !cluster.blocked.is_empty() && has_min_runtime() {
        let containers = cluster.nodes.iter().flat_map(|(_, node)| &node.containers);
        moments.extend(containers.filter_map(|container| {
            Some(container.started_at + cluster.leaf(container.app()?).settings.min_runtime)
        }));
    }

    let ahead = moments.into_iter().filter(|&moment| moment > now);
    let latest = ahead.chain(rulings.iter().map(|it| it.until)).fold(Time::LAST, Time::min);
    next_change_in_delayed_claims(cluster, timers, rulings, victims, latest)
}

/// When, before `latest`, a claim that patience or the rate limit holds back could be judged
/// otherwise, because another set of victims has become the cheapest.
///
/// The cost of each set is a straight line in time. So a set that is the cheapest both now and at
/// some later moment is so throughout. If another is cheaper by then, the moment at which the two
/// lines meet is tried next.
fn next_change_in_delayed_claims(
    cluster: &Cluster,
    timers: &StarvationTimers,
    rulings: &[Ruling],
    victims: VictimStrategy,
    latest: Time,
) -> Time {
    const TICK: Span = Span::from_millis(1);
    let now = timers.now;
    let soonest = now + TICK;
    let mut wake = latest;
    let delayed = rulings.iter().filter_map(|ruling| {
        let (request, proposal) = ruling.delayed.as_ref()?;
        Some((&cluster.requests[*request], work_at_stake(cluster, &proposal.selection, now)))
    });
    let delayed: Vec<_> = delayed.collect();
    // The set of a gang is not always the cheapest, so this argument does not hold for it.
    if delayed.iter().any(|(request, _)| request.role == Role::Lead) {
        return soonest;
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
