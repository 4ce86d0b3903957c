//! The checker must find fault with plans that were tampered with.

mod gangs;
mod priorities;
mod proofs;
mod time_limits;
mod units;

use serde_json::{Value, json};

use super::oracle::{self, Fault};
use super::{Rule, check};
use crate::cluster::event::{ClaimMade, ContainerPlaced, VictimWarned};
use crate::cluster::{Event, Span};
use crate::planner::tests::support::harness::{Harness, parse};

fn honest_plan(harness: &Harness) -> Vec<Event> {
    let events = harness.plan();
    assert_eq!(oracle::check(&harness.cluster, harness.now, &[], &events), []);
    events
}

#[track_caller]
fn assert_breaks(rule: Rule, harness: &Harness, events: &[Event]) {
    let violations = check(&harness.cluster, harness.now, events);
    assert!(violations.iter().any(|violation| violation.rule == rule), "{violations:#?}");
}

#[track_caller]
fn assert_wrong_decision(harness: &Harness, events: &[Event]) {
    let faults = oracle::check(&harness.cluster, harness.now, &[], events);
    assert!(faults.iter().any(|fault| matches!(fault, Fault::WrongDecision { .. })), "{faults:#?}");
}

#[track_caller]
fn assert_edit_breaks(rule: Rule, harness: &Harness, edit: impl FnOnce(&mut Vec<Event>)) {
    let mut events = honest_plan(harness);
    edit(&mut events);
    assert_breaks(rule, harness, &events);
}

fn claim(events: &mut [Event]) -> (&mut ClaimMade, &mut VictimWarned) {
    match events {
        [Event::ClaimMade(made), Event::VictimWarned(warned), ..] => (made, warned),
        _ => panic!("the plan does not begin with a claim"),
    }
}

fn placement(app: &str, node: &str) -> Event {
    let placed = json!({"container": "x", "node": node, "app": app, "request": "main", "index": 0});
    Event::ContainerPlaced(parse::<ContainerPlaced>(placed))
}

/// The queues `root.a` and `root.b`, which starve at once. `root` has these further settings.
fn two_queues(mut root: Value) -> Value {
    root["fair_share_timeout"] = root.get("fair_share_timeout").cloned().unwrap_or(json!("0s"));
    json!({"reserve_after": "0s", "start_timeout": "never", "queues": {"root": root, "root.a": {}, "root.b": {}}})
}

/// Reports a node of 4 GPUs in a rack of its own. A unit is the app of its request `main`, its index, and
/// its age in seconds.
fn report(harness: &mut Harness, node: &str, units: &[(&str, u32, i64)]) {
    let container = |&(app, index, age): &(&str, u32, i64)| {
        let request = &harness.cluster.requests[harness.cluster.request_key(app, "main").unwrap()];
        json!({
            "id": format!("{app}{index}"), "app": app, "request": "main", "index": index,
            "resources": request.spec.resources, "started_at": harness.now - Span::seconds(age),
        })
    };
    let containers: Vec<_> = units.iter().map(container).collect();
    harness
        .heartbeat(node, json!({"capacity": {"gpu": 4}, "rack": node, "containers": containers}));
}

/// Registers an app with the request `main`, for `count` units of so many GPUs.
fn submit(
    harness: &mut Harness,
    app: &str,
    queue: &str,
    (count, gpus): (u32, u32),
    mut spec: Value,
) {
    (spec["count"], spec["resources"]) = (json!(count), json!({"gpu": gpus}));
    harness.app(app, queue);
    harness.request(app, "main", spec);
}
