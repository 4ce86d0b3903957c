//! Times the planner on a generated cluster, and on one a tenth of its size.
//!
//! `cargo bench --bench planner`. `docs/performance.md` has the figures and the method.

// The library exports nothing, so the pure core is compiled in again, and only part of it is used.
#![allow(dead_code, unused_imports)]

#[cfg(test)]
#[path = "../../src/checker/mod.rs"]
mod checker;
#[path = "../../src/cluster/mod.rs"]
mod cluster;
mod generate;
#[path = "../../src/planner/mod.rs"]
mod planner;

use std::time::{Duration, Instant};

use cluster::{Cluster, Ids, Journal};
use generate::{Layout, Scale};
use planner::{Plan, Planner};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RUNS: usize = 5;

struct Figures {
    busy: Duration,
    after_a_change: Duration,
    quiet: Duration,
}

fn main() {
    for layout in [Layout::Apart, Layout::Mixed] {
        let small = measure(Scale { nodes: 1_000, leaves: 100, apps: 2_000, claims: 100 }, layout);
        let large =
            measure(Scale { nodes: 10_000, leaves: 1_000, apps: 20_000, claims: 1_000 }, layout);
        let (quiet, growth) =
            (large.quiet.div_duration_f64(large.busy), large.busy.div_duration_f64(small.busy));
        println!("a quiet cycle costs {:.4}% of a busy one", 100.0 * quiet);
        println!("ten times the cluster and claims cost {growth:.1} times as much\n");
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    if let Some(peak) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
        println!("peak resident memory: {}", peak.trim());
    }
}

fn measure(scale: Scale, layout: Layout) -> Figures {
    let starved = generate::starved_cluster(&scale, layout);
    let (busy, (claimed, plan)) = median(|| cycle(&starved, &mut Planner::new(Ids::from_seed(1))));
    assert_eq!(plan.claims.len(), scale.claims, "every starved unit is claimed for");

    let (after_a_change, _) = median(|| cycle(&claimed, &mut Planner::new(Ids::from_seed(2))));
    let mut resting = Planner::new(Ids::from_seed(3));
    cycle(&claimed, &mut resting);
    let (quiet, (unchanged, _)) = median(|| cycle(&claimed, &mut resting));
    assert_eq!(unchanged.seq, claimed.seq, "a quiet cycle logs nothing");

    println!(
        "{layout:?}: {} nodes, {} containers, {} queues, {} apps",
        starved.nodes.len(),
        starved.index.containers,
        starved.queues.len(),
        starved.apps.len(),
    );
    let optimal = claimed.claims.values().filter(|claim| claim.choice.optimal).count();
    let figures = Figures { busy, after_a_change, quiet };
    println!(
        "  {:>10.2?}  {} claims ({optimal} optimal), {} victims",
        figures.busy,
        scale.claims,
        plan.preemptions.len()
    );
    println!(
        "  {:>10.2?}  a full cycle that finds nothing to do, with those claims standing",
        figures.after_a_change
    );
    println!("  {:>10.2?}  a quiet cycle", figures.quiet);
    figures
}

/// A cycle on a clone, as the service runs it.
fn cycle(before: &Cluster, planner: &mut Planner) -> (Cluster, Plan) {
    let mut cluster = before.clone();
    let plan = planner.cycle(&mut Journal::new(&mut cluster, before.now), &[]);
    (cluster, plan)
}

fn median<T>(mut work: impl FnMut() -> T) -> (Duration, T) {
    let mut timed = || {
        let start = Instant::now();
        let outcome = work();
        (start.elapsed(), outcome)
    };
    let mut times: Vec<_> = (1..RUNS).map(|_| timed().0).collect();
    let (time, outcome) = timed();
    times.push(time);
    times.sort();
    (times[RUNS / 2], outcome)
}
