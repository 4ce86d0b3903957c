//! Backfill: on punctual nodes it delays nobody, and it counts claims as the rules say.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde_json::json;

use super::support::generator::{Generator, for_each_seed, seeds_are_usual};
use super::support::harness::{Harness, Standard, parse};
use super::support::promises::{Case, Promises};
use crate::cluster::command::Command;
use crate::cluster::{Event, Name, ReservationEnd, Span, Time};
use crate::planner::policy::backfill::starts_at;
use crate::sim::Node;

/// `large` has reserved 7 GPUs of the node's 10. `old` has 2 of them for two hours, and `short` has
/// 6 for one. `owed` has claimed 3, with `old` as its victim.
fn claimed_beside_a_reservation() -> Harness {
    let mut harness = Harness::new(json!({
        "reserve_after": "0s",
        "start_timeout": "never",
        "queues": {
            "root": {"fair_share_timeout": "0s", "min_share_timeout": "0s", "grace": "1m"},
            "root.a": {"weight": 0},
            "root.b": {},
            "root.c": {"min": {"gpu": 3}},
            "root.protected": {"preemptable": false},
        },
    }));
    harness.heartbeat("n", json!({"capacity": {"gpu": 10}, "containers": []}));
    submit(&mut harness, "old", "root.a", 2, "2h");
    submit(&mut harness, "short", "root.protected", 6, "1h");
    submit(&mut harness, "large", "root.b", 7, "1h");
    submit(&mut harness, "owed", "root.c", 3, "3h");
    assert_eq!((harness.cluster.reservations.len(), harness.cluster.preemptions.len()), (1, 1));
    harness
}

/// Submits a job, and returns what the next cycle does.
fn submit(harness: &mut Harness, app: &str, queue: &str, gpus: u32, limit: &str) -> Vec<Event> {
    harness.app(app, queue);
    harness.request(
        app,
        "main",
        json!({"resources": {"gpu": gpus}, "count": 1, "time_limit": limit}),
    );
    harness.cycle(&[])
}

/// The claim takes the place of its victim, so the reservation does not wait for both.
#[test]
fn a_claim_and_its_victim_count_once_in_a_start_time() {
    let mut harness = claimed_beside_a_reservation();
    let start_time = harness.now + Span::minutes(61);
    for (app, limit, is_placed) in [("late", "61m", false), ("timely", "60m", true)] {
        let events = submit(&mut harness, app, "root.a", 1, limit);
        assert_eq!(matches!(events.first(), Some(Event::ContainerPlaced(_))), is_placed, "{app}");
    }
    let reservation = harness.cluster.reservations.values().next().unwrap();
    assert_eq!(starts_at(&harness.cluster, reservation, harness.now), Some(start_time));
}

#[test]
fn a_claim_whose_unit_or_gang_can_be_backfilled_spares_its_victim() {
    for min_count in [0, 1] {
        let mut harness = Harness::new(json!({
            "reserve_after": "0s",
            "queues": {
                "root": {"fair_share_timeout": "0s"},
                "root.a": {"weight": 0},
                "root.b": {},
                "root.protected": {"preemptable": false},
            },
        }));
        harness.heartbeat("small", json!({"capacity": {"gpu": 1}, "containers": []}));
        submit(&mut harness, "victim", "root.a", 1, "5h");
        harness.heartbeat("large", json!({"capacity": {"gpu": 3}, "containers": []}));
        ["p1", "p2", "p3"]
            .iter()
            .for_each(|app| _ = submit(&mut harness, app, "root.protected", 1, "2h"));
        submit(&mut harness, "whole", "root.b", 3, "1h");
        harness.app("owed", "root.b");
        let spec = json!({"resources": {"gpu": 1}, "count": 1, "min_count": min_count, "time_limit": "1h"});
        harness.request("owed", "main", spec);
        harness.cycle(&[]);
        assert_eq!((harness.cluster.reservations.len(), harness.cluster.claims.len()), (1, 1));

        let running = harness.cluster.orders(&Name::known("large")).start;
        let left: Vec<_> = running[1..].iter().map(|it| json!({"id": it.id})).collect();
        let exited = json!([{"id": running[0].id, "exit_code": 0}]);
        harness.heartbeat(
            "large",
            json!({"capacity": {"gpu": 3}, "containers": left, "exited": exited}),
        );
        assert!(matches!(harness.cycle(&[])[0], Event::VictimSpared(_)));
    }
}

#[test]
fn no_reservation_starts_later_than_it_was_told() {
    let reached = Mutex::new(BTreeMap::<_, usize>::new());
    for_each_seed(8, |mut random| {
        let harness = run_jobs_to_their_limits(&mut random);
        let mut promises = Promises::default();
        let mut told = BTreeMap::new();
        for (position, (now, event)) in harness.log.iter().enumerate() {
            promises.step(&harness.log[position..]);
            match event {
                Event::ReservationMade(made) => {
                    let ledger = &promises.ledger;
                    let start_time = ledger.start_time(&ledger.reservations[&made.app]);
                    told.insert(&made.app, start_time.expect("every job has a limit"));
                }
                Event::ReservationEnded(ended) => {
                    assert!(*now <= told.remove(&ended.app).unwrap(), "{} is late", ended.app);
                    assert_ne!(ended.cause, ReservationEnd::NoProgress);
                }
                _ => {}
            }
        }
        assert_eq!(told, BTreeMap::new());
        for case in promises.reached {
            *reached.lock().unwrap().entry(case).or_default() += 1;
        }
    });
    let reached = reached.into_inner().unwrap();
    println!("{reached:#?}");
    for case in [Case::Backfill, Case::BackfillByAGang, Case::BackfillBesideAGang] {
        assert!(reached.contains_key(&case) || !seeds_are_usual(), "no history reaches {case:?}");
    }
}

/// Small jobs of `root.a` and large ones of `root.b` arrive, and nothing is preempted. A cycle runs
/// only when a job arrives, a node reports, or the planner asks for one.
fn run_jobs_to_their_limits(random: &mut Generator) -> Harness {
    let mut harness = Harness::new(json!({
        "reserve_after": "0s",
        "reservation_timeout": "30s",
        "preemption": {"enabled": false},
        "queues": {
            "root": {"fair_share_timeout": "0s", "fair_share_threshold": 1},
            "root.a": {"grace": random.pick(&["0s", "5s", "40s"])},
            "root.b": {"weight": 5},
        },
    }));
    harness.standard = Standard::Legal;
    let capacity = || parse(json!({"gpu": 4}));
    let mut nodes: Vec<_> =
        (0..random.usize(1..4)).map(|it| Node::numbered(it, capacity())).collect();
    for job in 0..30 {
        let is_large = job > 3 && random.percent(20);
        let app = format!("job{job}");
        let count = random.usize(1..=if is_large { nodes.len() } else { 2 });
        let spec = json!({
            "resources": {"gpu": if is_large { random.u64(3..=4) } else { 1 }},
            "count": count,
            "min_count": if count > 1 || random.bool() { count } else { 0 },
            "time_limit": random.time_limit(),
        });
        harness.app(&app, if is_large { "root.b" } else { "root.a" });
        harness.request(&app, "main", spec);
        let next_arrival = harness.now + Span::seconds(random.i64(0..20));
        run_until(&mut harness, &mut nodes, next_arrival);
    }
    let end = harness.now + Span::DAY;
    run_until(&mut harness, &mut nodes, end);
    harness
}

fn run_until(harness: &mut Harness, nodes: &mut [Node], end: Time) {
    loop {
        let mut logged = 0;
        while logged != harness.log.len() {
            logged = harness.log.len();
            for node in nodes.iter_mut() {
                node.obey(&harness.cluster.orders(&node.id), harness.now);
                let report = node.heartbeat(harness.now);
                harness.execute(Command::Heartbeat { node: node.id.clone(), report }).unwrap();
            }
            harness.cycle(&[]);
        }
        harness.now = harness.planner.next_wake_up(&harness.cluster, harness.now).min(end);
        if harness.now == end {
            return;
        }
    }
}
