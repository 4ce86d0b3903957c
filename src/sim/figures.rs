//! Computes the figures of a run. `docs/guides/simulator.md` defines each of them.

use std::collections::BTreeMap;
use std::iter::repeat_n;

use serde::Serialize;

use super::attempts::{Attempt, KillEffect, Status};
use super::gauges::Gauge;
use super::{Recorded, RunResult, START};
use crate::cluster::{Name, Pass, Portion, Span};

#[derive(Serialize)]
pub struct Summary {
    pub config: String,
    #[serde(flatten)]
    pub total: Figures,
    pub violations: usize,
    pub seconds: f64,
    pub step_seconds: f64,
    pub cycles: u64,
    pub cycles_checked: u64,
    pub queues: BTreeMap<Name, Figures>,
}

#[derive(Serialize)]
pub struct Figures {
    pub jobs: usize,
    pub units: usize,
    pub unfinished: usize,
    /// This is `None` if no unit started.
    pub wait_seconds: Option<Waits>,
    pub starved_seconds: f64,
    pub below_share_seconds: f64,
    pub utilization: Portion,
    pub preemptions: usize,
    /// How many of the preemptions each pass of the victim search found.
    pub preemptions_by_pass: [usize; 3],
    pub spared: u32,
    pub work_lost: Portion,
    pub kills_for_nothing: usize,
    pub kills_withdrawn: usize,
    pub drained: usize,
    pub timed_out: usize,
    pub stopped_with_gang: usize,
    pub reservations: usize,
    pub idle_reserved: Portion,
    pub backfilled: usize,
    pub advised: usize,
    pub gangs: usize,
    pub gangs_never_started: usize,
    /// This is `None` if no gang started.
    pub gang_wait_seconds: Option<Waits>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorded: Option<RecordedFigures>,
}

/// What really happened to the same jobs, as far as the trace says.
#[derive(Serialize)]
pub struct RecordedFigures {
    pub jobs: usize,
    pub wait_seconds: Option<Waits>,
    pub preemptions: Option<usize>,
}

impl RecordedFigures {
    fn of(jobs: &[&Recorded]) -> Option<Self> {
        let waits = jobs.iter().flat_map(|job| &job.waits);
        let waits = waits.flat_map(|&(wait, units)| repeat_n(wait.millis(), units as usize));
        let (wait_seconds, preemptions) =
            (Waits::of(waits.collect()), jobs.iter().map(|job| job.preemptions).sum());
        (!jobs.is_empty()).then_some(Self { jobs: jobs.len(), wait_seconds, preemptions })
    }
}

#[derive(Clone, Copy, Serialize)]
pub struct Waits {
    pub median: f64,
    pub p95: f64,
    pub longest: f64,
}

impl Waits {
    fn of(mut millis: Vec<i64>) -> Option<Self> {
        millis.sort_unstable();
        let percentile = |percent: usize| {
            let rank = (millis.len() * percent).div_ceil(100).checked_sub(1)?;
            Some(Span::from_millis(millis[rank]).as_seconds())
        };
        Some(Self { median: percentile(50)?, p95: percentile(95)?, longest: percentile(100)? })
    }
}

impl RunResult<'_> {
    pub fn summary(&self) -> Summary {
        let gauges = &self.gauges.queues;
        let queues = self
            .by_queue()
            .into_iter()
            .map(|(queue, attempts)| (queue.clone(), self.figures(&attempts, &[&gauges[queue]])));
        Summary {
            config: self.scenario.name.clone(),
            total: self.figures(&Vec::from_iter(&self.attempts), &Vec::from_iter(gauges.values())),
            violations: self.violations.len(),
            seconds: (self.end - START).as_seconds(),
            step_seconds: self.scenario.setup.step.as_seconds(),
            cycles: self.cycles,
            cycles_checked: self.cycles_checked,
            queues: queues.collect(),
        }
    }

    pub(super) fn by_queue(&self) -> BTreeMap<&Name, Vec<&Attempt>> {
        let mut queues = BTreeMap::<_, Vec<_>>::new();
        for attempt in &self.attempts {
            queues.entry(&self.scenario.apps[attempt.job].queue).or_default().push(attempt);
        }
        queues
    }

    fn figures(&self, attempts: &[&Attempt], gauges: &[&Gauge]) -> Figures {
        let jobs = || attempts.chunk_by(|one, other| one.job == other.job);
        let units = || attempts.chunk_by(is_same_unit);
        // The members of a gang wait together, so the first stands for all.
        let gangs =
            || jobs().filter_map(|job| job.chunk_by(is_same_unit).find(|it| it[0].is_member));
        let is_open = |attempt: &&Attempt| attempt.end.is_none();
        let with_status = |status| attempts.iter().filter(|it| it.status == status).count();
        let kills = || attempts.iter().filter_map(|it| it.kill);
        let with_effect = |effect| kills().filter(|it| it.effect == effect).count();
        let found_by = |pass| kills().filter(|it| it.pass == Some(pass)).count();
        let seconds = |millis: fn(&Gauge) -> i64| {
            Span::from_millis(gauges.iter().map(|gauge| millis(gauge)).sum()).as_seconds()
        };
        let worked = |attempt: &Attempt| {
            let (start, end) = attempt.worked(&self.scenario.setup.jobs, self.end)?;
            Some(end - start)
        };
        let mut utilization = self.resource_seconds(attempts, worked);
        for (name, work) in &mut utilization {
            let most = self.scenario.setup.capacity[name] as f64 * (self.end - START).as_seconds();
            *work = if most > 0.0 { *work / most } else { 0.0 };
        }
        let idle_reserved = self.scenario.setup.capacity.keys().map(|name| {
            let each = gauges.iter().filter_map(|gauge| gauge.idle_reserved.get(name));
            // The sum of no floats is -0.
            (name.clone(), each.fold(0.0, |sum, idle| sum + idle))
        });
        let recorded =
            jobs().filter_map(|it| self.scenario.setup.jobs[it[0].job].recorded.as_ref());
        Figures {
            recorded: RecordedFigures::of(&Vec::from_iter(recorded)),
            jobs: jobs().count(),
            units: units().count(),
            unfinished: jobs().filter(|job| job.iter().any(is_open)).count(),
            wait_seconds: self.waits(units()),
            starved_seconds: seconds(|gauge| gauge.starved_millis),
            below_share_seconds: seconds(|gauge| gauge.below_share_millis),
            utilization,
            preemptions: kills().count(),
            preemptions_by_pass: Pass::ALL.map(found_by),
            spared: attempts.iter().map(|attempt| attempt.spared).sum(),
            work_lost: self.resource_seconds(attempts, |attempt| attempt.lost),
            kills_for_nothing: with_effect(KillEffect::NoGain),
            kills_withdrawn: with_effect(KillEffect::ClaimWithdrawn),
            drained: with_status(Status::Drained),
            timed_out: with_status(Status::TimedOut),
            stopped_with_gang: with_status(Status::StoppedWithGang),
            reservations: attempts.iter().map(|attempt| attempt.reservations as usize).sum(),
            idle_reserved: idle_reserved.collect(),
            backfilled: attempts.iter().filter(|attempt| attempt.is_backfill).count(),
            advised: attempts.iter().map(|attempt| attempt.advised as usize).sum(),
            gangs: gangs().count(),
            gangs_never_started: gangs().filter(|member| member[0].start.is_none()).count(),
            gang_wait_seconds: self.waits(gangs()),
        }
    }

    /// Sums, for each resource, the size of each attempt times its `duration`.
    fn resource_seconds(
        &self,
        attempts: &[&Attempt],
        duration: impl Fn(&Attempt) -> Option<Span>,
    ) -> Portion {
        let setup = self.scenario.setup;
        let total = |name: &Name| {
            let each = attempts.iter().filter_map(|attempt| {
                let millis = duration(attempt)?.millis();
                let amount = attempt.group(&setup.jobs).size.get(name);
                Some(i128::from(amount) * i128::from(millis))
            });
            (name.clone(), each.sum::<i128>() as f64 / 1_000.0)
        };
        setup.capacity.keys().map(total).collect()
    }

    /// Each of `units` is the attempts of one unit.
    fn waits<'a>(&self, units: impl Iterator<Item = &'a [&'a Attempt]>) -> Option<Waits> {
        let pending = |attempt: &&Attempt| {
            let (from, to) = attempt.waited(self.end);
            (to - from).millis()
        };
        let started = units.filter(|unit| unit[0].start.is_some());
        Waits::of(started.map(|unit| unit.iter().map(pending).sum()).collect())
    }
}

fn is_same_unit(one: &&Attempt, other: &&Attempt) -> bool {
    (one.job, one.index) == (other.job, other.index)
}
