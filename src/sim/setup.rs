//! The jobs, nodes and time step that all the runs of a comparison share.

use std::collections::BTreeSet;
use std::iter::once;

use anyhow::{Context, ensure};

use super::fleet::{Drain, NodeSpec};
use super::trace::Trace;
use super::{START, TraceJob, UnitGroup, round_up};
use crate::cluster::{Name, Span, Time, Totals, limits};

/// The units are limited because every attempt of every unit is kept in memory.
const MAX_UNITS: u64 = 20_000_000;
/// A cycle takes time in proportion to the backlog, so a long trace is run in coarser steps.
const MAX_ARRIVAL_TIMES: usize = 10_000;
const STEPS_IN_SECONDS: [i64; 8] = [1, 5, 15, 30, 60, 120, 300, 600];

/// What the runs of a comparison have in common.
pub struct Setup {
    /// The first job arrives at [`START`].
    pub jobs: Vec<TraceJob>,
    /// The date of the first arrival, if the trace has dates.
    pub date: Option<Time>,
    pub nodes: Vec<NodeSpec>,
    pub drains: Vec<Drain>,
    pub capacity: Totals,
    pub step: Span,
    /// The resource of which the jobs want the largest part of the cluster.
    pub scarcest: Name,
}

/// What is assumed of the jobs for which a trace does not say.
#[derive(Clone, Copy)]
pub struct Assumptions {
    pub checkpoint_every: Option<Span>,
    /// A unit's time limit is its duration times this.
    pub time_limit_factor: Option<f64>,
}

impl Assumptions {
    fn check(self) -> anyhow::Result<()> {
        let is_positive = |factor: f64| factor > 0.0 && factor.is_finite();
        ensure!(
            self.time_limit_factor.is_none_or(is_positive),
            "--time-limit-factor must be a number above 0"
        );
        ensure!(
            self.checkpoint_every != Some(Span::ZERO),
            "--checkpoint-every must be longer than 0s"
        );
        Ok(())
    }

    fn fill_in(self, job: &mut TraceJob) {
        job.checkpoint_every = job.checkpoint_every.or(self.checkpoint_every);
        for group in &mut job.groups {
            let assumed = self.time_limit_factor.map(|factor| {
                let millis = (group.longest_duration().millis() as f64 * factor).ceil() as i64;
                Span::from_millis(millis.clamp(1, Span::days(limits::DURATION_DAYS).millis()))
            });
            group.time_limit = group.time_limit.or(assumed);
        }
    }
}

impl Setup {
    /// The times of `drains` are on the clock of the trace.
    pub fn new(
        trace: Trace,
        nodes: Vec<NodeSpec>,
        drains: &[Drain],
        step: Option<Span>,
        assumptions: Assumptions,
    ) -> anyhow::Result<Self> {
        assumptions.check()?;
        let mut jobs = trace.jobs;
        let first = jobs.first().context("there are no jobs")?.arrival();
        for job in &mut jobs {
            assumptions.fill_in(job);
            let groups = job.groups.iter_mut();
            let of_groups = groups.flat_map(|it| once(&mut it.arrival).chain(&mut it.withdrawn_at));
            let changes = job.priority_changes.iter_mut().map(|(at, _)| at);
            for time in of_groups.chain(changes).chain(&mut job.cancelled_at) {
                *time = START + (*time - first);
            }
        }
        for Drain { node, from, to } in drains {
            let last = nodes.len();
            ensure!((1..=last).contains(node), "cannot drain node-{node}: they are 1 to {last}");
            ensure!(
                to.is_none_or(|to| *from < to),
                "the drain of node-{node} must end after it begins"
            );
        }
        let drains = drains.iter().map(|it| it.map(|at| START + (at.max(first) - first))).collect();
        let units: u64 = groups(&jobs).map(|group| u64::from(group.count)).sum();
        ensure!(
            units <= MAX_UNITS,
            "the jobs have {units} units and the limit is {MAX_UNITS}; use --from and --to"
        );
        let mut capacity = Totals::new();
        for (name, amount) in nodes.iter().flat_map(|node| node.size.iter()) {
            *capacity.entry(name.clone()).or_default() += amount;
        }
        let scarcest = scarcest(&jobs, &capacity).context("the nodes have no resources")?;
        let step = step.unwrap_or_else(|| default_step(&jobs)).max(Span::from_millis(1));
        Ok(Self {
            jobs,
            date: trace.has_dates.then_some(first),
            nodes,
            drains,
            capacity,
            step,
            scarcest,
        })
    }

    pub fn groups(&self) -> impl Iterator<Item = &UnitGroup> {
        groups(&self.jobs)
    }

    /// Returns the first multiple of the step at or after `time`.
    pub fn round_up_to_step(&self, time: Time) -> Time {
        START + round_up(time - START, self.step)
    }
}

fn groups(jobs: &[TraceJob]) -> impl Iterator<Item = &UnitGroup> {
    jobs.iter().flat_map(|job| &job.groups)
}

fn scarcest(jobs: &[TraceJob], capacity: &Totals) -> Option<Name> {
    let load = |(name, &total): (&Name, &u64)| {
        let work = |group: &UnitGroup| {
            f64::from(group.count) * group.size.get(name) as f64 * group.duration.as_seconds()
        };
        (groups(jobs).map(work).sum::<f64>() / total as f64, name.clone())
    };
    capacity.iter().map(load).max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, name)| name)
}

fn default_step(jobs: &[TraceJob]) -> Span {
    let is_coarse_enough = |step: &Span| {
        let moments = groups(jobs).map(|group| round_up(group.arrival - START, *step));
        moments.collect::<BTreeSet<_>>().len() <= MAX_ARRIVAL_TIMES
    };
    let [finer @ .., coarsest] = STEPS_IN_SECONDS.map(Span::seconds);
    finer.into_iter().find(is_coarse_enough).unwrap_or(coarsest)
}
