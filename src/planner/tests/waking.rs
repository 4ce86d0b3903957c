//! A planner that skips cycles must not sleep through a decision that time alone brings about.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::support::generator::{Generator, for_each_seed, seeds_are_usual};
use super::support::harness::Harness;
use crate::cluster::{Event, IdGenerator, Span, Time, Transaction};
use crate::planner::{Planner, VictimStrategy};

/// Under this configuration no kill, timeout or reservation comes about, so only time passes.
fn quiet_config(patience: f64, max_victims_per_minute: Option<u32>) -> Value {
    json!({
        "kill_timeout": "never",
        "reserve_after": "never",
        "preemption": {"max_victims_per_minute": max_victims_per_minute},
        "queues": {
            "root": {"patience": patience, "fair_share_timeout": "0s", "grace": "3000d"},
            "root.a": {},
            "root.b": {"weight": 3},
        },
    })
}

/// A full node in `root.a`, with an app for each job. A job is its GPUs and its age in seconds.
fn add_node(harness: &mut Harness, node: &str, jobs: &[(u64, i64)]) {
    let mut containers = Vec::new();
    for (number, &(gpus, age)) in jobs.iter().enumerate() {
        let (id, started_at) = (format!("{node}-{number}"), harness.now - Span::seconds(age));
        harness.app(&id, "root.a");
        containers.push(
            json!({"id": id, "app": id, "resources": {"gpu": gpus}, "started_at": started_at}),
        );
    }
    let gpus: u64 = jobs.iter().map(|(gpus, _)| gpus).sum();
    harness.heartbeat(node, json!({"capacity": {"gpu": gpus}, "containers": containers}));
}

/// Runs cycles only when the planner asks for one, up to the first that claims.
fn sleep_until_a_claim(harness: &mut Harness) -> Option<Time> {
    for _ in 0..100 {
        if harness.cycle(&[]).iter().any(|event| matches!(event, Event::ClaimMade(_))) {
            return Some(harness.now);
        }
        let wake = harness.planner.next_wake_up(&harness.cluster, harness.now);
        if wake == Time::LAST {
            return None;
        }
        if wake > harness.now {
            // The oracle finds whatever a cycle just before the wake-up should have done.
            harness.now = wake - Span::from_millis(1);
            assert_eq!(harness.cycle(&[]), []);
        }
        harness.now = wake;
    }
    panic!("the planner keeps waking for nothing");
}

#[test]
fn it_wakes_when_a_set_that_the_rate_limit_allows_becomes_the_cheapest() {
    let mut harness = Harness::new(quiet_config(0.0, Some(2)));
    harness.cluster.recent_victims.insert(harness.now, 1);
    // Two victims cost 6 GPUs for their whole age, and one costs 4 GPUs but has 20 s more.
    add_node(&mut harness, "pair", &[(3, 0), (3, 0)]);
    add_node(&mut harness, "single", &[(4, 20)]);
    harness.app("new", "root.b");
    harness.request("new", "main", json!({"resources": {"gpu": 4}, "count": 1}));
    let asked_at = harness.now;
    assert_eq!(sleep_until_a_claim(&mut harness), Some(asked_at + Span::seconds(40)));
}

#[test]
fn it_wakes_when_patience_runs_out() {
    let mut harness = Harness::new(quiet_config(0.1, None));
    add_node(&mut harness, "n", &[(1, 36_000), (1, 72_000), (1, 72_000), (1, 72_000)]);
    harness.app("new", "root.b");
    harness.request("new", "main", json!({"resources": {"gpu": 1}, "count": 1}));
    let asked_at = harness.now;
    assert_eq!(sleep_until_a_claim(&mut harness), Some(asked_at + Span::seconds(4_000)));
}

#[test]
fn it_wakes_for_advice_when_patience_runs_out() {
    let mut config = quiet_config(0.1, None);
    config["preemption"]["observe_only"] = json!(true);
    let mut harness = Harness::new(config);
    add_node(&mut harness, "n", &[(1, 36_000), (1, 72_000), (1, 72_000), (1, 72_000)]);
    harness.app("new", "root.b");
    harness.request("new", "main", json!({"resources": {"gpu": 1}, "count": 1}));
    while !harness.cycle(&[]).is_empty() {}
    harness.wait(4_000);
    assert!(matches!(harness.cycle(&[])[..], [Event::PreemptionAdvised(_), ..]));
}

#[test]
fn it_wakes_for_the_youngest_victims_when_it_takes_those() {
    let mut harness = Harness::new(quiet_config(0.1, None));
    // The cheapest victim would need 250 s of patience, and the youngest needs 600 s.
    add_node(&mut harness, "n", &[(2, 1_000), (2, 1_000), (4, 900)]);
    harness.app("new", "root.b");
    harness.request("new", "main", json!({"resources": {"gpu": 1}, "count": 1}));
    let mut planner =
        Planner::new(IdGenerator::from_seed(1)).with_victims(VictimStrategy::Youngest);
    let asked_at = harness.now;
    let mut now = asked_at;
    while planner.cycle(&mut Transaction::new(&mut harness.cluster, now), &[]).claims.is_empty() {
        now = planner.next_wake_up(&harness.cluster, now);
        assert!(now < Time::LAST, "the planner sleeps for ever");
    }
    assert_eq!(now, asked_at + Span::seconds(600));
}

#[test]
fn it_sleeps_through_nothing_on_random_clusters() {
    let delayed = AtomicUsize::new(0);
    for_each_seed(150, |mut random: Generator| {
        let limit = random.percent(50).then(|| random.u32(1..3));
        let mut harness =
            Harness::new(quiet_config(random.pick(&[0.0, 0.1, 0.3, 0.6, 1.5]), limit));
        for node in 0..random.usize(2..5) {
            let jobs = (0..random.usize(1..4)).map(|_| (random.u64(1..7), random.i64(1..10_000)));
            add_node(&mut harness, &format!("n{node}"), &jobs.collect::<Vec<_>>());
        }
        harness.app("new", "root.b");
        harness.request("new", "main", json!({"resources": {"gpu": random.u64(1..6)}, "count": 1}));
        let asked_at = harness.now;
        match sleep_until_a_claim(&mut harness) {
            Some(at) => _ = delayed.fetch_add((at > asked_at).into(), Ordering::Relaxed),
            None => {
                for doublings in 0..20 {
                    harness.wait(1 << doublings);
                    assert_eq!(harness.cycle(&[]), []);
                }
            }
        }
    });
    assert!(delayed.into_inner() >= 30 || !seeds_are_usual(), "few claims had to wait");
}
