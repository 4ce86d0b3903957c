//! How long a request waits before it takes a victim below its share.
//!
//! The wait must be worth the work that would be lost. Both grow in step with time, so each
//! condition is a straight line, and the moment at which it turns can be solved for.

use super::cause::ClaimantPath;
use super::preemption::{PreemptionRequest, Selection};
use super::priority;
use super::starvation::StarvationTimers;
use crate::cluster::{Cluster, Entity, Pass, ReasonKind, Request, Span, Time};

/// Keeps rounding from delaying a wait that is exactly long enough.
const SLACK: f64 = 1.0 + 1e-12;

/// A quantity that grows evenly from the time of the cycle on.
#[derive(Clone, Copy)]
pub struct Linear {
    pub initial: f64,
    pub per_second: f64,
}

impl Linear {
    fn seconds(span: Span) -> Self {
        Self { initial: span.as_seconds(), per_second: 1.0 }
    }

    fn times(self, factor: f64) -> Self {
        Self { initial: self.initial * factor, per_second: self.per_second * factor }
    }

    fn after(self, seconds: f64) -> f64 {
        self.initial + self.per_second * seconds
    }

    /// In how many seconds the two quantities are equal, if that lies ahead.
    pub fn meets(self, other: Self) -> Option<f64> {
        let closing = self.per_second - other.per_second;
        let is_parallel = closing.abs() <= self.per_second * 1e-9;
        Some((other.initial - self.initial) / closing)
            .filter(|&seconds| !is_parallel && seconds >= 0.0)
    }
}

/// The work that a set of victims has at stake.
pub fn work_at_stake(cluster: &Cluster, selection: &Selection, now: Time) -> Linear {
    let mut work = Linear { initial: 0.0, per_second: 0.0 };
    for (_, victim) in selection.victims(cluster) {
        work.initial += victim.work_at_stake(now, &cluster.capacity);
        work.per_second += victim.size.dominant_fraction(&cluster.capacity);
    }
    work
}

/// The moments from which a request's wait may count.
#[derive(Clone, Copy)]
pub struct WaitStart {
    pub made_at: Time,
    /// When the clock of its own app started.
    pub clock: Option<Time>,
}

impl WaitStart {
    pub fn of(cluster: &Cluster, timers: &StarvationTimers, request: &Request) -> Self {
        let clock = timers.clocks(cluster, Entity::App(request.app)).fair_share;
        Self { made_at: request.made_at, clock }
    }
}

/// What one set of victims asks of its claimant's patience. Requests that are alike share it.
#[derive(Clone)]
pub struct Patience {
    /// The most time that any one victim has at stake.
    pub longest: Span,
    work: Linear,
    /// When the oldest clock among the causes that are queues started.
    queues_since: Option<Time>,
    /// Whether the claimant's own app is among the causes.
    app_is_cause: bool,
}

impl Patience {
    /// There is none if the set may be claimed at once.
    pub fn of(
        cluster: &Cluster,
        timers: &StarvationTimers,
        preemption: &PreemptionRequest,
        selection: &Selection,
    ) -> Option<Self> {
        if selection.pass() == Pass::KeepFloors || preemption.allowances.iter().any(|it| it.covered)
        {
            return None;
        }
        let claimant_path = ClaimantPath::of(cluster, preemption.request);
        let work = work_at_stake(cluster, selection, timers.now);
        let mut patience =
            Self { longest: Span::ZERO, work, queues_since: None, app_is_cause: false };
        for (app, victim) in selection.victims(cluster) {
            patience.longest = patience.longest.max(victim.time_at_stake(timers.now));
            let cause = claimant_path.cause_against(cluster, timers, app)?;
            let since = match (cause.entity, cause.kind) {
                // This cause is as old as the request, from which no wait counts earlier.
                (_, ReasonKind::Priority) => Time::default(),
                (Entity::Queue(_), _) => cause.since,
                (Entity::App(_), _) => {
                    patience.app_is_cause = true;
                    continue;
                }
            };
            patience.queues_since = patience.queues_since.into_iter().chain([since]).min();
        }
        Some(patience)
    }

    pub fn waited(&self, cluster: &Cluster, timers: &StarvationTimers, request: &Request) -> Span {
        self.waited_since(WaitStart::of(cluster, timers, request), timers.now)
    }

    fn waited_since(&self, start: WaitStart, now: Time) -> Span {
        let own = start.clock.filter(|_| self.app_is_cause);
        now - self.queues_since.into_iter().chain(own).min().unwrap_or(now).max(start.made_at)
    }

    pub fn conditions_for(
        &self,
        cluster: &Cluster,
        timers: &StarvationTimers,
        request: &Request,
    ) -> Conditions {
        self.conditions_since(cluster, request, WaitStart::of(cluster, timers, request), timers.now)
    }

    /// The conditions for a request that is like `request`, but began to wait at `start`.
    pub fn conditions_since(
        &self,
        cluster: &Cluster,
        request: &Request,
        start: WaitStart,
        now: Time,
    ) -> Conditions {
        let patience = cluster.leaf(request.app).settings.patience;
        let waited = Linear::seconds(self.waited_since(start, now)).times(SLACK);
        let size = cluster.ask_of(request).dominant_fraction(&cluster.capacity);
        let pairs = [
            (waited, Linear::seconds(self.longest).times(patience)),
            (waited.times(size), self.work.times(patience)),
        ];
        Conditions { now, pairs }
    }
}

/// No request that is at most as large as `request`, and has waited since `start` or later, has
/// the patience for victims with `work` at stake before the time that this returns.
pub fn not_before(
    cluster: &Cluster,
    timers: &StarvationTimers,
    request: &Request,
    start: WaitStart,
    work: f64,
) -> Time {
    let queues = cluster.leaf(request.app).path[1..].iter();
    let clocks = queues.map(|&queue| timers.starved(cluster, Entity::Queue(queue)));
    let clocks = clocks
        .flat_map(|it| [it.fair_share, it.min_share])
        .chain([start.clock, priority::cause_from(cluster, request).and(Some(start.made_at))]);
    let since = clocks.flatten().min().unwrap_or(timers.now).max(start.made_at);
    let needed = cluster.leaf(request.app).settings.patience * work;
    let seconds = needed / request.ask.dominant_fraction(&cluster.capacity);
    // Sums of work differ by their rounding, which must not make this too late.
    after(since, seconds * (1.0 - 1e-6)).map_or(Time::LAST, |at| at - Span::from_millis(1))
}

/// The two conditions of patience for one request. Each pairs the wait so far with the wait needed.
pub struct Conditions {
    now: Time,
    pairs: [(Linear, Linear); 2],
}

impl Conditions {
    pub fn are_met_at(&self, then: Time) -> bool {
        let seconds = (then - self.now).as_seconds();
        self.pairs.iter().all(|(has, needs)| has.after(seconds) >= needs.after(seconds))
    }

    /// The moments at which a condition turns, either way.
    pub fn turns(&self) -> impl Iterator<Item = Time> {
        let ahead = self.pairs.iter().filter_map(|&(has, needs)| has.meets(needs));
        ahead.filter_map(|seconds| after(self.now, seconds))
    }

    /// When both are first met. That may be never, if the victims gain work too fast.
    pub fn first_met(&self) -> Option<Time> {
        self.turns().filter(|&then| self.are_met_at(then)).min()
    }
}

/// The first whole millisecond that is at least `seconds` after `now`, if the calendar has it.
pub fn after(now: Time, seconds: f64) -> Option<Time> {
    let is_in_range = seconds < (Time::LAST - now).as_seconds();
    is_in_range.then(|| now + Span::from_millis((seconds * 1_000.0).ceil() as i64))
}
