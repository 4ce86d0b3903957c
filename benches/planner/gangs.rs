//! Times a gang that reclaims a tenth of a full cluster, against as many separate claims.

use std::time::Instant;

use evenhand::internals::{Cluster, IdGenerator, Name, Plan, Planner, Span, Time};
use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::generate::{NOW, Step};
use crate::measure::{cycle, median_of};

pub const SCENARIO: &str = "gang";

const RUNS: usize = 5;
const GPUS: usize = 8;
const BUSY_LEAVES: usize = 4;
const GRACE: Span = Span::seconds(15);
/// The rounds of a reclaim. In `standing` the claims wait for their grace to end.
const ROUNDS: [&str; 4] = ["claim_ms", "standing_ms", "kill_ms", "grant_ms"];

/// The milliseconds of each of the `ROUNDS`.
type Times = [f64; ROUNDS.len()];

/// The four cases take turns, so that a busy machine slows all of them alike.
pub fn compare() -> Value {
    let cases = [1_000, 10_000].map(|nodes| {
        let full = full_cluster(nodes);
        [true, false].map(|is_gang| with_request(&full, is_gang))
    });
    let runs = [(); RUNS].map(|()| cases.each_ref().map(|pair| pair.each_ref().map(reclaim)));
    let median = |figure: &dyn Fn(&[[Times; 2]; 2]) -> f64| median_of(runs.iter().map(figure));
    let rounds = |scale: usize, case: usize| -> Map<_, _> {
        let time = |round: usize| json!(median(&|run| run[scale][case][round]));
        ROUNDS.iter().enumerate().map(|(round, &name)| (name.into(), time(round))).collect()
    };
    let [small, large] = [0, 1].map(|scale| {
        let ratio = median(&|run| run[scale][0][0] / run[scale][1][0]);
        json!({"gang": rounds(scale, 0), "separate": rounds(scale, 1), "ratio": ratio})
    });
    let growth = median(&|[[small, _], [large, _]]| large[0] / small[0]);
    json!({"scenario": SCENARIO, "small": small, "large": large, "growth": growth})
}

/// Each GPU runs a job of its own, up to a day old. The idle leaf is guaranteed a tenth of them.
fn full_cluster(nodes: usize) -> Cluster {
    let (mut cluster, mut random) = (Cluster::new(), Rng::with_seed(7));
    let mut queues: Map<_, _> = (0..BUSY_LEAVES).map(|it| (leaf(it), json!({}))).collect();
    let guarantee = json!({"min": {"gpu": nodes * GPUS / 10}, "min_share_timeout": "0s"});
    queues.insert(leaf(BUSY_LEAVES), guarantee);
    Step::Configure { config: json!({"queues": queues}) }.follow(&mut cluster, NOW);
    for node in 0..nodes {
        let containers = [(); GPUS].map(|()| {
            let app = Name::known(&format!("job-{}", cluster.apps.len()));
            let spec = json!({"queue": leaf(random.usize(..BUSY_LEAVES))});
            Step::App { app: app.clone(), spec }.follow(&mut cluster, NOW);
            let started_at = NOW - Span::seconds(random.i64(1..86_400));
            json!({"id": app, "app": app, "resources": {"gpu": 1}, "started_at": started_at})
        });
        let node = Name::known(&format!("host-{node}"));
        report(&mut cluster, node, &containers, NOW);
    }
    cluster
}

fn with_request(full: &Cluster, is_gang: bool) -> Cluster {
    let (mut cluster, app) = (full.clone(), Name::known("training"));
    let count = full.nodes.len() / 10;
    let min_count = if is_gang { count } else { 0 };
    let spec = json!({"resources": {"gpu": GPUS}, "count": count, "min_count": min_count});
    Step::App { app: app.clone(), spec: json!({"queue": leaf(BUSY_LEAVES)}) }
        .follow(&mut cluster, NOW);
    Step::Request { app, spec }.follow(&mut cluster, NOW);
    cluster
}

fn reclaim(before: &Cluster) -> Times {
    let (mut cluster, mut planner) = (before.clone(), Planner::new(IdGenerator::from_seed(1)));
    let (claim_ms, claims) = round(&mut cluster, &mut planner, NOW);
    let (standing_ms, _) = round(&mut cluster, &mut planner, NOW + Span::seconds(1));
    let (kill_ms, _) = round(&mut cluster, &mut planner, NOW + GRACE);
    for victim in &claims.preemptions {
        report(&mut cluster, victim.node.clone(), &[], NOW + GRACE);
    }
    let (grant_ms, grants) = round(&mut cluster, &mut planner, NOW + GRACE);
    let wanted = before.nodes.len() / 10;
    assert_eq!((claims.preemptions.len(), grants.placements.len()), (wanted * GPUS, wanted));
    [claim_ms, standing_ms, kill_ms, grant_ms]
}

/// The milliseconds of a round, and its cycles as one plan.
fn round(cluster: &mut Cluster, planner: &mut Planner, now: Time) -> (f64, Plan) {
    let start = Instant::now();
    let (mut after, mut plan) = cycle(cluster, now, planner);
    while planner.has_work_left() {
        let next = cycle(&after, now, planner);
        after = next.0;
        plan.append(next.1);
    }
    let elapsed = start.elapsed();
    *cluster = after;
    (elapsed.as_secs_f64() * 1e3, plan)
}

fn report(cluster: &mut Cluster, node: Name, containers: &[Value], now: Time) {
    let report = json!({"capacity": {"gpu": GPUS}, "containers": containers});
    Step::Node { node, report }.follow(cluster, now);
}

fn leaf(number: usize) -> String {
    format!("root.team{number}")
}
