//! Times rounds of cycles on one cluster.

use std::time::{Duration, Instant};

use evenhand::internals::{Cluster, IdGenerator, Plan, Planner, Time, Transaction};
use serde::{Deserialize, Serialize};

const RUNS: usize = 5;
/// A round that takes longer is timed once.
const LONG_RUN: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
pub struct Figures {
    scenario: String,
    nodes: usize,
    containers: usize,
    queues: usize,
    apps: usize,
    /// The round that finds the asks. The six counts after it are its work.
    pub busy_ms: f64,
    cycles: usize,
    placements: usize,
    claims: usize,
    optimal: usize,
    victims: usize,
    blocked: usize,
    /// A full round after that one, with its claims standing.
    standing_ms: f64,
    /// A cycle when nothing has changed since the last.
    quiet_ms: f64,
    /// Of the whole process, where the system tells.
    pub peak_mib: Option<f64>,
}

pub fn measure(scenario: &str, before: &Cluster) -> Figures {
    let (busy_ms, (after, plans)) =
        median(|| round(before, &mut Planner::new(IdGenerator::from_seed(1))));
    let (standing_ms, _) = median(|| round(&after, &mut Planner::new(IdGenerator::from_seed(2))));
    let mut resting = Planner::new(IdGenerator::from_seed(3));
    let (after, _) = round(&after, &mut resting);
    let (quiet_ms, (unchanged, _)) = median(|| round(&after, &mut resting));
    let total = |count: fn(&Plan) -> usize| plans.iter().map(count).sum();
    assert_eq!(unchanged.seq, after.seq, "a quiet cycle logs nothing");

    Figures {
        scenario: scenario.into(),
        nodes: before.nodes.len(),
        containers: before.index.containers,
        queues: before.queues.len(),
        apps: before.apps.len(),
        busy_ms,
        cycles: plans.len(),
        placements: total(|plan| plan.placements.len()),
        claims: total(|plan| plan.claims.len()),
        optimal: after.claims.values().filter(|claim| claim.choice.optimal).count(),
        victims: total(|plan| plan.preemptions.len()),
        blocked: after.blocked.len(),
        standing_ms,
        quiet_ms,
        peak_mib: peak_mib(),
    }
}

/// As many cycles as it takes to reach every request.
fn round(before: &Cluster, planner: &mut Planner) -> (Cluster, Vec<Plan>) {
    let (mut cluster, mut plans) = (before.clone(), Vec::new());
    while plans.is_empty() || planner.has_work_left() {
        let (after, plan) = cycle(&cluster, before.now, planner);
        cluster = after;
        plans.push(plan);
    }
    (cluster, plans)
}

/// A cycle on a clone, as the service runs it.
pub fn cycle(before: &Cluster, now: Time, planner: &mut Planner) -> (Cluster, Plan) {
    let mut cluster = before.clone();
    let plan = planner.cycle(&mut Transaction::new(&mut cluster, now), &[]);
    (cluster, plan)
}

/// In milliseconds, with the last outcome.
fn median<T>(mut work: impl FnMut() -> T) -> (f64, T) {
    let mut times = Vec::new();
    loop {
        let start = Instant::now();
        let outcome = work();
        times.push(start.elapsed());
        if times.len() == RUNS || times[0] > LONG_RUN {
            return (median_of(times.iter().map(|time| time.as_secs_f64() * 1e3)), outcome);
        }
    }
}

pub fn median_of(figures: impl Iterator<Item = f64>) -> f64 {
    let mut figures: Vec<_> = figures.collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

fn peak_mib() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kib: f64 = peak.split_whitespace().next()?.parse().ok()?;
    Some((kib / 1024.0).round())
}
