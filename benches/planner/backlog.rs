//! Times the cycle that follows one more job, while a long backlog is blocked.

use std::time::Instant;

use evenhand::internals::{Cluster, IdGenerator, Name, Planner, Span, Time};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::generate::{NOW, Step};
use crate::measure::{cycle, median_of};

const NODES: usize = 1_000;
const LEAVES: usize = 10;
const MODELS: [&str; 3] = ["a100", "h100", "l40"];
const WRITES: usize = 21;

/// How a job's request differs from the others.
pub type Variety = fn(&mut Rng) -> Value;
/// How many jobs wait in the small backlog and in the large one.
pub type Scales = [usize; 2];

const VARIETIES: [(&str, Variety); 4] = [
    ("backlog", |random| {
        let locality =
            [json!({}), labelled(random), json!({"avoid": [host(random), host(random)]})];
        json!({"resources": any_ask(random), "locality": locality[random.usize(..3)]})
    }),
    ("backlog-asks", |random| json!({"resources": any_ask(random)})),
    ("backlog-labels", |random| json!({"resources": gpus(2), "locality": labelled(random)})),
    (
        "backlog-pins",
        |random| json!({"resources": gpus(2), "locality": {"nodes": [host(random)], "relax_to": "node"}}),
    ),
];

/// Each shape of gang costs a search of its own, so these run at smaller scales.
const GANG_VARIETIES: [(&str, Variety, Scales); 2] = [
    ("backlog-gangs", |random| gang(gpus(8), random), [1_000, 10_000]),
    ("backlog-gang-asks", |random| gang(any_ask(random), random), [100, 1_000]),
];

pub fn scenarios() -> impl Iterator<Item = (&'static str, Variety, Scales)> {
    let singles = VARIETIES.map(|(name, variety)| (name, variety, [10_000, 100_000]));
    singles.into_iter().chain(GANG_VARIETIES)
}

pub fn compare(scenario: &str, variety: Variety, scales: Scales) -> Value {
    let [small, large] = scales.map(|jobs| Backlog::new(jobs, variety).measure());
    let ratio = |figure: &str| Some(large[figure].as_f64()? / small[figure].as_f64()?);
    json!({"scenario": scenario, "ratio": ratio("round_ms"), "small": small, "large": large})
}

/// Full nodes on the default settings. Half of the leaves run jobs that are days old, so that those
/// in the other half wait with `patience`.
struct Backlog {
    cluster: Cluster,
    now: Time,
    planner: Planner,
    random: Rng,
    variety: Variety,
    jobs: usize,
}

impl Backlog {
    fn new(jobs: usize, variety: Variety) -> Self {
        let (planner, random) = (Planner::new(IdGenerator::from_seed(1)), Rng::with_seed(7));
        let mut backlog =
            Self { cluster: Cluster::new(), now: NOW, planner, random, variety, jobs: 0 };
        let queues: Value = (0..LEAVES).map(|it| (leaf(it), json!({}))).collect();
        backlog.follow(Step::Configure { config: json!({"queues": queues}) });
        (0..NODES).for_each(|node| backlog.add_full_node(node));
        (0..jobs).for_each(|_| backlog.submit());
        // The clocks start, they run out, and then the jobs that are blocked reserve nodes.
        for wait in [Span::minutes(1), Span::minutes(5), Span::seconds(1)] {
            backlog.round();
            backlog.now = backlog.now + wait;
        }
        backlog
    }

    fn measure(mut self) -> Value {
        let blocked = self.cluster.blocked.len();
        let rounds = [(); WRITES].map(|()| {
            self.submit();
            self.now = self.now + Span::from_millis(500);
            self.round()
        });
        json!({
            "blocked": blocked,
            "round_ms": median_of(rounds.iter().map(|cycles| cycles.iter().sum())),
            "cycles": median_of(rounds.iter().map(|cycles| cycles.len() as f64)),
            "longest_cycle_ms": rounds.concat().into_iter().fold(0.0, f64::max),
        })
    }

    /// The time of each cycle, in milliseconds.
    fn round(&mut self) -> Vec<f64> {
        let mut times = Vec::new();
        while times.is_empty() || self.planner.has_work_left() {
            let start = Instant::now();
            self.cluster = cycle(&self.cluster, self.now, &mut self.planner).0;
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
        times
    }

    fn add_full_node(&mut self, node: usize) {
        let containers = [4, 2, 1, 1].into_iter().enumerate().map(|(position, count)| {
            let app = Name::known(&format!("running-{node}-{position}"));
            let queue = leaf(self.random.usize(..LEAVES / 2));
            self.follow(Step::App { app: app.clone(), spec: json!({"queue": queue}) });
            let started_at = NOW - Span::minutes(self.random.i64(1_440..14_400));
            json!({"id": app, "app": app, "resources": gpus(count), "started_at": started_at})
        });
        let containers: Vec<_> = containers.collect();
        let labels = json!({"model": MODELS[node % MODELS.len()]});
        let report = json!({"capacity": gpus(8), "labels": labels, "containers": containers});
        self.follow(Step::Node { node: Name::known(&format!("host-{node}")), report });
    }

    fn submit(&mut self) {
        let app = Name::known(&format!("job-{}", self.jobs));
        let queue = leaf(LEAVES / 2 + self.jobs % (LEAVES / 2));
        let mut spec = (self.variety)(&mut self.random);
        spec["count"] = spec.get("min_count").cloned().unwrap_or(json!(1));
        self.jobs += 1;
        self.follow(Step::App { app: app.clone(), spec: json!({"queue": queue}) });
        self.follow(Step::Request { app, spec });
    }

    fn follow(&mut self, step: Step) {
        step.follow(&mut self.cluster, self.now);
    }
}

fn gpus(count: u64) -> Value {
    json!({"gpu": count, "memory_mb": count * 65_536, "vcores": count * 12})
}

/// Hardly any two of these are equal.
fn any_ask(random: &mut Rng) -> Value {
    let count = 1 << random.u32(..4);
    let [memory_mb, vcores] = [65_536, 12].map(|per_gpu| random.u64(count..=count * per_gpu));
    json!({"gpu": count, "memory_mb": memory_mb, "vcores": vcores})
}

/// A gang of 2 to 32 members. A third of them must stay on nodes of one model.
fn gang(ask: Value, random: &mut Rng) -> Value {
    let locality = if random.u8(..3) == 0 { json!({"same": "model"}) } else { json!({}) };
    json!({"resources": ask, "min_count": random.u32(2..=32), "locality": locality})
}

fn labelled(random: &mut Rng) -> Value {
    json!({"labels": {"model": [MODELS[random.usize(..MODELS.len())]]}})
}

fn host(random: &mut Rng) -> String {
    format!("host-{}", random.usize(..NODES))
}

fn leaf(number: usize) -> String {
    format!("root.team{number}")
}
