//! Passing over requests by the group decides what visiting each of them does, in fewer steps.

use serde_json::{Value, json};

use super::support::generator::for_each_seed;
use super::support::harness::{Harness, Standard};
use super::support::history::History;
use crate::cluster::{Span, WaitReason};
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
