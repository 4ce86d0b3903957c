//! Times cycles on one cluster.

use std::time::{Duration, Instant};

use evenhand::internals::{Cluster, IdGenerator, Plan, Planner, Transaction};
use serde::{Deserialize, Serialize};

const RUNS: usize = 5;
/// A cycle that takes longer is timed once.
const LONG_RUN: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
pub struct Figures {
    scenario: String,
    nodes: usize,
    containers: usize,
    queues: usize,
    apps: usize,
    /// The cycle that finds the asks. The five counts after it are its work.
    pub busy_ms: f64,
    placements: usize,
    claims: usize,
    optimal: usize,
    victims: usize,
    blocked: usize,
    /// A full cycle after that one, with its claims standing.
    standing_ms: f64,
    /// A cycle when nothing has changed since the last.
    quiet_ms: f64,
    /// Of the whole process, where the system tells.
    pub peak_mib: Option<f64>,
}

pub fn measure(scenario: &str, before: &Cluster) -> Figures {
    let (busy_ms, (after, plan)) =
        median(|| cycle(before, &mut Planner::new(IdGenerator::from_seed(1))));
    let (standing_ms, _) = median(|| cycle(&after, &mut Planner::new(IdGenerator::from_seed(2))));
    let mut resting = Planner::new(IdGenerator::from_seed(3));
    cycle(&after, &mut resting);
    let (quiet_ms, (unchanged, _)) = median(|| cycle(&after, &mut resting));
    assert_eq!(unchanged.seq, after.seq, "a quiet cycle logs nothing");

    Figures {
        scenario: scenario.into(),
        nodes: before.nodes.len(),
        containers: before.index.containers,
        queues: before.queues.len(),
        apps: before.apps.len(),
        busy_ms,
        placements: plan.placements.len(),
        claims: plan.claims.len(),
        optimal: after.claims.values().filter(|claim| claim.choice.optimal).count(),
        victims: plan.preemptions.len(),
        blocked: plan.blocked_count,
        standing_ms,
        quiet_ms,
        peak_mib: peak_mib(),
    }
}

/// A cycle on a clone, as the service runs it.
fn cycle(before: &Cluster, planner: &mut Planner) -> (Cluster, Plan) {
    let mut cluster = before.clone();
    let plan = planner.cycle(&mut Transaction::new(&mut cluster, before.now), &[]);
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
            times.sort();
            return (times[times.len() / 2].as_nanos() as f64 / 1e6, outcome);
        }
    }
}

fn peak_mib() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kib: f64 = peak.split_whitespace().next()?.parse().ok()?;
    Some((kib / 1024.0).round())
}
