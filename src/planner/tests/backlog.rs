//! Passing over requests by the group decides what visiting each of them does, in fewer steps.

use serde_json::{Value, json};

use super::support::generator::{Generator, for_each_seed};
use super::support::harness::{Harness, Standard};
use super::support::history::History;
use crate::cluster::command::Command;
use crate::cluster::{Name, Span, WaitReason};
use crate::planner::round::Budget;

#[test]
fn long_backlogs_get_the_decisions_of_the_plain_cycle() {
    for_each_seed(60, |random| {
        let mut history = History::new(random);
        history.harness.standard = Standard::PlainCycle;
        let mut config = history.random.eager_config(&history.leaves);
        config["queues"]["root"]["patience"] = json!(history.random.pick(&[0.0, 0.1, 0.5, 2.0]));
        history.harness.configure(config);
        for round in 0..24 {
            if round % 6 == 2 {
                history.submit_burst();
            }
            history.round();
        }
    });
}

/// Random histories seldom keep many requests waiting for their patience, beside reserved room.
#[test]
fn backlogs_that_wait_for_old_jobs_get_the_decisions_of_the_plain_cycle() {
    for_each_seed(80, wait_for_old_jobs);
    RARE_SEEDS.into_iter().map(Generator::new).for_each(wait_for_old_jobs);
}

/// These reach what few seeds do: a largest ask that needs a later pass or a reserved node, a pinned
/// request whose cheapest victims are a level further out, and a new first app of a `fifo` leaf.
const RARE_SEEDS: [u64; 4] = [420, 752, 462, 86];

fn wait_for_old_jobs(mut random: Generator) {
    let mut harness = Harness::new(patient_config(&mut random));
    harness.standard = Standard::PlainCycle;
    (0..random.usize(3..7)).for_each(|node| add_old_jobs(&mut harness, &mut random, node));
    let least = random.u64(1..12);
    let spread = random.pick(&[0, 3, 8]);
    let localities = [
        json!({}),
        json!({"avoid": ["n0"]}),
        json!({"nodes": ["n1"]}),
        json!({"nodes": ["n0"], "relax_to": "rack"}),
    ];
    let usual = random.pick(&[0, 0, 0, 2, 3]);
    let apps: Vec<_> = (0..30).map(|app| format!("app{app}")).collect();
    apps.iter().for_each(|app| harness.app(app, "root.b"));
    for round in 0..14 {
        for request in 0..random.pick(&[0, 0, 2, 12]) {
            let [memory, vcores] = [least..=least + spread, 1..=2].map(|it| random.u64(it));
            let locality = &localities[if random.percent(90) { usual } else { random.usize(..4) }];
            let resources = json!({"memory_mb": memory, "vcores": vcores});
            let spec = json!({"resources": resources, "count": 1, "locality": locality});
            harness.request(&random.pick(&apps[round..]), &format!("r{round}-{request}"), spec);
        }
        if random.percent(15) {
            let app = Name::known(&format!("old{}-{}", random.u8(..3), random.u8(..2)));
            _ = harness.execute(Command::FinishApp { app });
        }
        if random.percent(30) {
            let app = Name::known(&apps[round]);
            harness.execute(Command::FinishApp { app }).unwrap();
        }
        harness.cycle(&[]);
        harness.cycle(&[]);
        harness.wait(random.pick(&[1, 20, 200, 1_000]));
    }
}

fn patient_config(random: &mut Generator) -> Value {
    let timeout = random.pick(&["0s", "0s", "0s", "30s", "never"]);
    json!({
        "start_timeout": "never",
        "kill_timeout": "never",
        "reserve_after": "0s",
        "reservation_timeout": "never",
        "locality_wait": "100s",
        "preemption": {"max_victims_per_minute": random.percent(25).then(|| random.u32(..2))},
        "queues": {
            "root": {"fair_share_timeout": timeout, "patience": random.pick(&[0.05, 0.2, 0.5])},
            "root.a": {"preemptable": random.percent(85), "floor": random.pick(&["auto", "auto", "auto", "app"])},
            "root.b": {"weight": random.pick(&[1, 9]), "policy": random.pick(&["drf", "drf", "fifo"])},
        },
    })
}

/// A node with some room to spare. Most of its containers are a job of their own.
fn add_old_jobs(harness: &mut Harness, random: &mut Generator, node: usize) {
    let mut memory = random.pick(&[0, 0, 4, 8, 12]);
    let mut containers = Vec::new();
    for number in 0..random.usize(1..5) {
        let app = if random.percent(85) { format!("old{node}-{number}") } else { "wide".into() };
        harness.app(&app, "root.a");
        let size = random.u64(1..12);
        memory += size;
        containers.push(json!({
            "id": format!("c{node}-{number}"),
            "app": app,
            "resources": {"memory_mb": size, "vcores": 2},
            "master": random.percent(10),
            "started_at": harness.now - Span::seconds(random.pick(&[100, 3_000, 10_000, 40_000])),
        }));
    }
    let capacity = json!({"memory_mb": memory, "vcores": 2 * containers.len() + 2});
    let rack = format!("r{}", node % 2);
    let report = json!({"capacity": capacity, "rack": rack, "containers": containers});
    harness.heartbeat(&format!("n{node}"), report);
}

#[test]
fn a_request_that_has_waited_longer_widens_before_the_head_of_its_class() {
    let mut harness = Harness::new(json!({"locality_wait": "20s"}));
    harness.heartbeat("far", json!({"capacity": {"vcores": 8}, "containers": []}));
    ["first", "second"].iter().for_each(|app| harness.app(app, "root.default"));
    for app in ["second", "first"] {
        let spec = json!({"resources": {"vcores": 1}, "count": 1, "locality": {"racks": ["near"]}});
        harness.request(app, "main", spec);
        harness.cycle(&[]);
        harness.cycle(&[]);
        harness.wait(10);
    }
    harness.cycle(&[]);
    let running = harness.cluster.apps.iter().filter(|(_, app)| !app.containers.is_empty());
    assert_eq!(running.map(|(_, app)| app.id.to_string()).collect::<Vec<_>>(), ["second"]);
}

/// Four nodes, full of jobs of `root.a` that are ten days old.
pub fn full_cluster(mut config: Value) -> Harness {
    config["queues"]["root"]["fair_share_timeout"] = json!("0s");
    config["queues"]["root.a"]["weight"] = json!(1);
    config["queues"]["root.b"]["weight"] = json!(1);
    let mut harness = Harness::new(config);
    harness.standard = Standard::Legal;
    for node in 0..4 {
        let jobs = ["x", "y"].map(|job| {
            let (id, started_at) = (format!("{job}{node}"), harness.now - Span::days(10));
            harness.app(&id, "root.a");
            let resources = json!({"memory_mb": 4_000, "vcores": 8});
            json!({"id": id, "app": id, "resources": resources, "started_at": started_at})
        });
        let capacity = json!({"memory_mb": 8_000, "vcores": 16});
        let report = json!({"capacity": capacity, "labels": {"zone": "one"}, "containers": jobs});
        harness.heartbeat(&format!("n{node}"), report);
    }
    harness
}

#[test]
fn one_ruling_covers_many_different_asks_whatever_the_reason() {
    let cases = [
        (WaitReason::Patience, json!({})),
        (WaitReason::VictimFloor, json!({"queues": {"root": {"floor": "app"}}})),
        (WaitReason::Protected, json!({"queues": {"root.a": {"preemptable": false}}})),
        (WaitReason::PreemptionOff, json!({"preemption": {"enabled": false}})),
        (WaitReason::QueueMax, json!({"queues": {"root.b": {"max": {"memory_mb": 900}}}})),
        (
            WaitReason::RateLimit,
            json!({
                "preemption": {"max_victims_per_minute": 0},
                "queues": {"root": {"floor": "queue"}},
            }),
        ),
    ];
    const JOBS: u64 = 600;
    for (reason, config) in cases {
        let mut harness = full_cluster(config);
        for job in 0..JOBS {
            let locality = [
                json!({}),
                json!({"labels": {"zone": ["one"]}}),
                json!({"avoid": [format!("n{}", job % 4)]}),
            ];
            let resources = json!({"memory_mb": 1_000 + job, "vcores": 1 + job % 7});
            let spec =
                json!({"resources": resources, "count": 1, "locality": locality[job as usize % 3]});
            harness.app(&format!("job{job}"), "root.b");
            harness.request(&format!("job{job}"), "main", spec);
        }
        // A leaf gets half of the budget, and deciding for one request takes 30 steps at least.
        harness.planner.budget = |_| Budget(2 * JOBS * 10);
        for _ in 0..2 {
            harness.cycle(&[]);
            assert!(!harness.planner.has_work_left(), "{reason} took too many steps");
            harness.wait(400);
        }
        let reasons = harness.cluster.requests.iter().map(|(_, it)| harness.cluster.blocked_as(it));
        assert_eq!(reasons.collect::<Vec<_>>(), [Some(reason); JOBS as usize]);
    }
}
