//! Cycles that run out of their budget.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::backlog::full_cluster;
use super::support::generator::{for_each_seed, seeds_are_usual};
use super::support::harness::{Harness, Standard};
use super::support::history::History;
use crate::cluster::command::Command;
use crate::cluster::{Event, Name, Span};
use crate::planner::round::Budget;

/// Runs cycles to the end of the round, and returns the events of each.
fn finish_round(harness: &mut Harness) -> Vec<Vec<Event>> {
    let mut cycles = vec![harness.cycle(&[])];
    while harness.planner.has_work_left() {
        assert!(cycles.len() < 2_000, "the round does not end");
        cycles.push(harness.cycle(&[]));
    }
    cycles
}

fn placed_apps<'a>(events: impl IntoIterator<Item = &'a Event>) -> Vec<String> {
    let placed = events.into_iter().filter_map(|event| match event {
        Event::ContainerPlaced(placed) => Some(placed.app.to_string()),
        _ => None,
    });
    placed.collect()
}

/// No two of these jobs have the same weight, so no ruling covers more than one.
fn add_costly_backlog(harness: &mut Harness, leaf: &str) {
    for job in 0..40 {
        let app = format!("{leaf}-{job}");
        harness.app_with(&app, json!({"queue": leaf, "weight": 1 + job}));
        harness.request(&app, "main", json!({"resources": {"memory_mb": 6_000}, "count": 1}));
    }
}

#[test]
fn rounds_of_any_length_leave_nothing_undone() {
    let long_rounds = AtomicUsize::new(0);
    for_each_seed(25, |random| {
        let mut history = History::new(random);
        history.harness.standard = Standard::Legal;
        let budgets: [fn(&_) -> _; 3] = [|_| Budget(2), |_| Budget(300), |_| Budget(2_000)];
        history.harness.planner.budget = history.random.pick(&budgets);
        for round in 0..12 {
            if round % 6 == 2 {
                history.submit_burst();
            }
            history.round();
            let harness = &mut history.harness;
            if round % 3 == 2 && !harness.cluster.config.preemption.observe_only {
                long_rounds.fetch_add((finish_round(harness).len() > 2).into(), Ordering::Relaxed);
                while !harness.planner.is_idle(&harness.cluster, harness.now) {
                    finish_round(harness);
                }
                assert_eq!(harness.plain_plan(&[]), []);
            }
        }
    });
    assert!(long_rounds.into_inner() >= 20 || !seeds_are_usual(), "few cycles ran out");
}

#[test]
fn placements_go_on_in_the_same_order() {
    let placements = |budget: fn(&_) -> _| {
        let queues = json!({"root.a": {}, "root.b": {"weight": 2}});
        let mut harness = Harness::new(json!({"queues": queues}));
        harness.standard = Standard::Legal;
        harness.planner.budget = budget;
        harness.heartbeat("n", json!({"capacity": {"vcores": 50}, "containers": []}));
        for (app, leaf) in [("a1", "root.a"), ("b1", "root.b"), ("b2", "root.b")] {
            harness.app(app, leaf);
            harness.request(app, "main", json!({"resources": {"vcores": 1}, "count": 30}));
        }
        let cycles = finish_round(&mut harness);
        (cycles.len(), placed_apps(cycles.iter().flatten()))
    };
    let [(one, whole), (many, sliced)] =
        [|_: &_| Budget::UNLIMITED, |_: &_| Budget(900)].map(placements);
    assert_eq!((one, whole.len()), (1, 50));
    assert!(many > 5, "{many}");
    assert_eq!(sliced, whole);
}

#[test]
fn requests_that_are_not_reached_keep_their_reasons_clocks_and_reservations() {
    let queues = json!({"root.a": {"preemptable": false}, "root.c": {"weight": 100}});
    let mut harness = full_cluster(json!({"reserve_after": "0s", "queues": queues}));
    add_costly_backlog(&mut harness, "root.b");
    harness.cycle(&[]);
    let before = harness.cluster.clone();
    assert_eq!((before.blocked.len(), before.reservations.len()), (40, 1));

    harness.planner.budget = |_| Budget(200);
    harness.wait(10);
    harness.app("idle", "root.c");
    let cycles = finish_round(&mut harness);
    assert!(cycles.len() > 10);
    assert_eq!(cycles.concat(), []);
    assert!(harness.planner.is_idle(&harness.cluster, harness.now));
}

#[test]
fn a_long_backlog_is_logged_as_blocked_in_parts_and_holds_up_no_other() {
    let mut harness = full_cluster(json!({"queues": {"root.c": {}}}));
    harness.planner.budget = |_| Budget(20_000);
    for (app, leaf, requests) in [("long", "root.b", 450), ("short", "root.c", 5)] {
        harness.app(app, leaf);
        for request in 0..requests {
            let spec = json!({"resources": {"memory_mb": 1_000}, "count": 1});
            harness.request(app, &format!("r{request}"), spec);
        }
    }
    harness.cycle(&[]);
    let blocked = |app: &str| harness.cluster.blocked.keys().filter(|id| *id.0 == *app).count();
    assert_eq!(["long", "short"].map(blocked), [95, 5]);
    assert_eq!(finish_round(&mut harness).len(), 4);
    assert_eq!(harness.cluster.blocked.len(), 455);
}

#[test]
fn a_round_lasts_until_every_reason_is_logged() {
    let mut harness = full_cluster(json!({}));
    harness.planner.budget = |_| Budget(200);
    add_costly_backlog(&mut harness, "root.b");
    for request in 0..10 {
        let spec = json!({"resources": {"memory_mb": 6_000}, "count": 1});
        harness.request("root.b-0", &format!("r{request}"), spec);
    }
    finish_round(&mut harness);
    assert_eq!(harness.cluster.blocked.len(), 50);
}

#[test]
fn a_later_cycle_of_a_round_reviews_a_claim_before_it_kills() {
    let owed = json!({"min": {"vcores": 8}, "min_share_timeout": "0s"});
    let queues = json!({"root.a": {"grace": "100ms"}, "root.c": owed});
    let mut harness = full_cluster(json!({"queues": queues}));
    harness.planner.budget = |_| Budget(200);
    add_costly_backlog(&mut harness, "root.b");
    harness.app("owed", "root.c");
    harness.request("owed", "main", json!({"resources": {"vcores": 8}, "count": 1}));
    harness.cycle(&[]);
    assert!(harness.planner.has_work_left() && harness.cluster.claims.len() == 1);

    harness.execute(Command::FinishApp { app: Name::known("owed") }).unwrap();
    harness.now = harness.now + Span::from_millis(100);
    let events = harness.cycle(&[]);
    assert!(matches!(events[0], Event::VictimSpared(_)), "{events:?}");
    assert!(harness.cluster.index.dying.is_empty());
}

#[test]
fn costly_leaves_delay_no_placement_and_a_claim_only_by_their_turns() {
    for (costly, cycles_to_claim) in [(&["root.b"][..], 1), (&["root.b", "root.c", "root.d"], 2)] {
        let last = json!({"weight": 0, "min": {"vcores": 8}, "min_share_timeout": "0s"});
        let queues = json!({"root.c": {}, "root.d": {}, "root.e": last, "root.f": {"weight": 0}});
        let mut harness = full_cluster(json!({"queues": queues}));
        harness.planner.budget = |_| Budget(2_000);
        costly.iter().for_each(|leaf| add_costly_backlog(&mut harness, leaf));
        harness.heartbeat("small", json!({"capacity": {"memory_mb": 100}, "containers": []}));
        harness.cycle(&[]);
        assert!(harness.planner.has_work_left());

        harness.app("fits", "root.f");
        harness.request("fits", "main", json!({"resources": {"memory_mb": 100}, "count": 1}));
        assert_eq!(placed_apps(&harness.cycle(&[])), ["fits"]);
        harness.app("owed", "root.e");
        harness.request("owed", "main", json!({"resources": {"vcores": 8}, "count": 1}));
        (0..cycles_to_claim).for_each(|_| _ = harness.cycle(&[]));
        assert_eq!(harness.cluster.claims.len(), 1);
        assert!(harness.planner.has_work_left());
    }
}
