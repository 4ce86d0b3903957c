//! Containers that exclude each other, through resources which the policy does not count, can take
//! a node from each other in turn. Back-off makes that die down.

use serde_json::{Value, json};

use super::support::generator::Generator;
use super::support::harness::{Harness, parse};
use super::support::node::FaultyNode;
use crate::cluster::{Event, Span};

/// An app, its queue, and the sizes of its containers.
type Tenant = (&'static str, &'static str, Vec<Value>);

/// Starts the tenants one after another on one node, and runs for a day. Returns when each claim
/// with victims was made, counted from the start.
fn claims(floor: &str, capacity: &Value, tenants: &[Tenant]) -> Vec<Span> {
    let mut harness = Harness::new(json!({"queues": {
        "root": {
            "policy": "fair", "floor": floor, "grace": "0s",
            "fair_share_threshold": 1, "fair_share_timeout": "0s",
        },
        "root.a": {}, "root.b": {}, "root.c": {},
    }}));
    let mut random = Generator::new(0);
    let mut node = FaultyNode::new("n0", &mut random, harness.now);
    node.drop_rate = 0;
    node.inner.capacity = parse(capacity.clone());
    node.interval = None;
    let start = harness.now;
    let mut claims = Vec::new();
    for cycle in 0.. {
        if harness.now - start > Span::DAY {
            break;
        }
        if let Some((app, queue, sizes)) = tenants.get(cycle) {
            harness.app(app, queue);
            for (request, size) in sizes.iter().enumerate() {
                let spec = json!({"resources": size, "count": 1, "requeue": true});
                harness.request(app, &format!("r{request}"), spec);
            }
        }
        node.heartbeat(&mut harness, &mut random);
        node.heartbeat(&mut harness, &mut random);
        harness.wait(1);
        if cycle > tenants.len() {
            harness.now = harness
                .planner
                .next_wake_up(&harness.cluster, harness.now)
                .min(start + Span::days(2));
        }
        let events = harness.cycle(&[]);
        if events.iter().any(|event| matches!(event, Event::VictimWarned(_))) {
            claims.push(harness.now - start);
        }
    }
    claims
}

/// Asserts that the apps traded for a while, and that back-off made them do so ever more slowly.
/// The later claims show that the planner woke for each back-off.
fn assert_dies_down(claims: &[Span]) {
    let in_first_hour = claims.iter().filter(|&&at| at < Span::minutes(60)).count();
    assert!(in_first_hour >= 8 && claims.len() > in_first_hour, "{claims:?}");
    assert!(claims.len() < 3 * in_first_hour, "{claims:?}");
}

fn assert_ends_at_once(claims: &[Span]) {
    assert!(claims.iter().all(|&at| at < Span::minutes(1)), "{claims:?}");
}

/// Each app's small unit is within its share and displaces both containers of the other. Its
/// large unit then lands in the room left over, which takes it above its share.
#[test]
fn two_apps_can_trade_a_node_under_floor_none() {
    let capacity = json!({"memory_mb": 10, "vcores": 2, "gpu": 2});
    let a = [json!({"memory_mb": 1, "vcores": 1, "gpu": 2}), json!({"memory_mb": 6, "vcores": 1})];
    let b = [json!({"memory_mb": 1, "vcores": 2, "gpu": 1}), json!({"memory_mb": 6, "gpu": 1})];
    let tenants = [("a", "root.a", a.into()), ("b", "root.b", b.into())];
    assert_dies_down(&claims("none", &capacity, &tenants));
    assert_ends_at_once(&claims("queue", &capacity, &tenants));
}

/// A claim from outside takes an app below its share. It claims from its sibling, which takes
/// their queue below its share, so that the queue claims from outside in turn.
#[test]
fn two_queues_can_trade_a_node_under_floor_queue() {
    let capacity = json!({"memory_mb": 90, "vcores": 3, "x": 1, "y": 1});
    let idle = || vec![json!({"memory_mb": 1})];
    let thin =
        |own: &str| vec![json!({"memory_mb": 1, "vcores": 1}), json!({"memory_mb": 11, own: 1})];
    let fat = |other: &str| {
        vec![json!({"memory_mb": 10}), json!({"memory_mb": 20, "vcores": 1, other: 1})]
    };
    let tenants = [
        ("c", "root.c", idle()),
        ("a1", "root.a", idle()),
        ("b1", "root.b", idle()),
        ("a2", "root.a", thin("x")),
        ("a3", "root.a", fat("y")),
        ("b2", "root.b", thin("y")),
        ("b3", "root.b", fat("x")),
    ];
    assert_dies_down(&claims("queue", &capacity, &tenants));
    assert_ends_at_once(&claims("app", &capacity, &tenants));
}
