//! Each stated limit is exact: what is at it is accepted, and one more is refused.

use serde_json::{Value, json};

use crate::support::fixtures::bodies::{
    APP, CONFIG, HEARTBEAT, INVALID, REQUEST, assert_names, assert_refused, good, with,
};
use crate::support::fixtures::clusters::{self, container, idle};
use crate::support::{JSON, Service, list, text};

/// The call is refused with `make(limit + 1)` in its `field`, and accepted with `make(limit)`.
#[track_caller]
fn assert_limit(call: &str, field: &str, limit: usize, make: impl Fn(usize) -> Value) {
    let service = idle();
    let reply = service.unlogged(|| service.call(call, &with(call, field, make(limit + 1))));
    let problem = reply.problem(INVALID);
    assert!(text(&problem["field"]).starts_with(field), "{problem}");
    assert!(text(&problem["detail"]).contains(&limit.to_string()), "{problem}");
    service.call(call, &with(call, field, make(limit))).ok();
}

fn names(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|n| format!("x{n}"))
}

#[test]
fn the_limits_of_an_app_and_a_request_are_exact() {
    assert_limit(APP, "user", 256, |n| json!("x".repeat(n)));
    assert_limit(APP, "weight", 1_000_000, |n| json!(n));
    assert_limit(REQUEST, "count", 1_000_000, |n| json!(n));
    assert_limit(REQUEST, "resources", 1_000_000_000_000, |n| json!({"gpu": n}));
    assert_limit(REQUEST, "resources", 64, |n| json!({"x".repeat(n): 1}));
    assert_limit(REQUEST, "resources", 16, |n| names(n).map(|name| (name, 1)).collect());
    assert_limit(REQUEST, "payload", 64 << 10, |n| json!("x".repeat(n - 2)));
    assert_limit(REQUEST, "locality", 1_000, |n| json!({"nodes": names(n).collect::<Value>()}));
    assert_refused(APP, &[("weight", json!(0.000_000_9), "weight", "0.000001")]);
}

#[test]
fn the_limits_of_a_configuration_are_exact() {
    let beside_a = |leaves: Vec<String>| -> Value {
        leaves
            .iter()
            .map(String::as_str)
            .chain(["a"])
            .map(|leaf| (format!("root.{leaf}"), json!({})))
            .collect()
    };
    assert_limit(CONFIG, "node_timeout", 3_650, |n| json!(format!("{n}d")));
    assert_limit(
        CONFIG,
        "queues",
        10_000,
        |n| json!({"root.a": {"max": {"gpu": format!("{n}%")}}}),
    );
    assert_limit(CONFIG, "queues", 32, |n| beside_a(vec![vec!["x"; n].join(".")]));
    assert_limit(CONFIG, "queues", 10_000, |n| beside_a(names(n - 2).collect()));
}

#[test]
fn the_limits_of_a_heartbeat_are_exact() {
    for (resource, limit) in [
        ("gpu", 20_000),
        ("nvidia.com/gpu", 20_000),
        ("vcores", 1_000_000),
        ("memory_mb", 1_000_000_000),
    ] {
        assert_limit(HEARTBEAT, "capacity", limit, |n| json!({resource: n}));
    }
    assert_limit(HEARTBEAT, "exited", 10_000, |n| names(n).map(|id| json!({"id": id})).collect());
    assert_limit(HEARTBEAT, "containers", 10_000, |n| {
        names(n).map(|id| container(&id, "etl", 1)).collect()
    });
}

#[test]
fn resource_names_are_limited_over_the_whole_cluster() {
    let service = idle();
    let report = |count| with(HEARTBEAT, "capacity", names(count).map(|name| (name, 1)).collect());
    let reply = service.unlogged(|| service.call("POST /v1/nodes/n2/heartbeat", &report(16)));
    assert_names(&reply.problem(INVALID), "capacity", "16 resource names");
}

#[test]
fn a_body_may_be_four_mebibytes() {
    let service = idle();
    let padded = |bytes: usize| {
        let body = good(APP).to_string();
        service.send(APP, &[JSON], " ".repeat(bytes - body.len()) + &body)
    };
    service.unlogged(|| padded((4 << 20) + 1)).problem(413);
    padded(4 << 20).ok();
}

#[test]
fn the_largest_amounts_add_up_and_can_be_planned_with() {
    const MOST: u64 = 1_000_000_000_000;
    let service = Service::manual();
    service.put("/v1/config", clusters::config());
    for (app, queue) in [("greedy", "root.a"), ("starving", "root.b")] {
        service.register(app, queue);
    }
    for node in names(4) {
        let whole = json!({"id": node, "app": "greedy", "resources": {"disk": MOST}});
        let report = json!({"capacity": {"disk": MOST}, "containers": [whole]});
        service.post(&format!("/v1/nodes/{node}/heartbeat"), report);
    }
    let request = json!({"resources": {"disk": MOST}, "count": 1_000_000});
    service.put("/v1/apps/starving/requests/main", request);
    assert_eq!(list(&service.plan()["preemptions"]).len(), 2);
    assert_eq!(service.items("/v1/queues")[0]["usage"]["disk"], 4 * MOST);
}
