//! On punctual nodes, a request that has reserved starts by the start time that it first had.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde_json::json;

use super::support::generator::{Generator, for_each_seed, seeds_are_usual};
use super::support::harness::{Harness, Standard, parse};
use super::support::promises::{Case, Promises};
use crate::cluster::command::Command;
use crate::cluster::{Event, ReservationEnd, Span, Time};
use crate::sim::Node;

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
