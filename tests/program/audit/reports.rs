//! The report on preemptions.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{self, container, report};
use crate::support::{Service, assert_has, list, pluck, text};

fn summary(service: &Service, query: &str) -> Value {
    service.get(&format!("/v1/reports/preemptions?{query}"))
}

fn totals(service: &Service) -> Value {
    summary(service, "")["totals"].clone()
}

/// The first `count` of four containers that fill `n1`. The last two are the youngest.
fn hogs(count: usize) -> Vec<Value> {
    (0..count).map(|n| container(&format!("g{n}"), "greedy", 1)).collect()
}

/// `g2` and `g3` have run for 100 s, and are warned for one claim of `starving`.
fn warned() -> Service {
    let service = Service::manual();
    service.put("/v1/config", clusters::config());
    service.put("/v1/apps/greedy", json!({"queue": "root.a", "user": "ann"}));
    service.register("starving", "root.b");
    service.heartbeat("n1", &hogs(2));
    service.advance("1h");
    warn(&service, 1);
    service
}

fn warn(service: &Service, count: u32) {
    service.heartbeat("n1", &hogs(4));
    service.advance("100s");
    service.ask("starving", count, 2);
    assert_eq!(list(&service.plan()["preemptions"]).len(), 2);
}

/// The victims end this long after their warning.
fn kill(service: &Service, after: &str) {
    service.advance(after);
    service.plan();
    service.heartbeat("n1", &hogs(2));
}

/// The claim is granted, and its container is reported.
fn start(service: &Service) {
    let placed = container(&service.place()[0], "starving", 2);
    service.heartbeat("n1", &[hogs(2), vec![placed]].concat());
}

#[track_caller]
fn assert_kills(service: &Service, fate: &str, never_started: usize) {
    let report = summary(service, "");
    assert_eq!(report["totals"]["kills"], json!({fate: 2}));
    assert_eq!(report["totals"]["kills_never_started"], never_started);
    assert_eq!(list(&report["never_started"]).len(), never_started);
}

#[test]
fn two_rounds_add_up_under_every_grouping() {
    let service = warned();
    kill(&service, "20s");
    start(&service);
    service.heartbeat("n1", &hogs(2));
    assert_eq!(summary(&service, "")["repeat_victims"], json!([]));
    let later = service.advance("2d");
    // The node uses the same ids again.
    warn(&service, 2);
    kill(&service, "50s");
    start(&service);

    let lost = json!({"gpu": 2 * 120 + 2 * 150});
    let figures = json!({
        "preemptions": 4, "claims": 2, "outcomes": {"killed": 4}, "lost_resource_seconds": lost,
        "time_to_grant": {"claims": 2, "median_seconds": 20, "p95_seconds": 50, "longest_seconds": 50},
        "kills": {"started": 4}, "kills_never_started": 0,
    });
    let greedy =
        json!({"app": "greedy", "claims": 2, "containers": 4, "lost_resource_seconds": lost});
    for (group_by, key) in [
        ("victim_queue", "root.a"),
        ("queue", "root.a"),
        ("claimant_queue", "root.b"),
        ("user", "ann"),
        ("reason", "fair_share"),
    ] {
        let found = summary(&service, &format!("group_by={group_by}"));
        assert_has(
            &found,
            json!({"totals": figures, "groups": [figures], "repeat_victims": [greedy]}),
        );
        assert_eq!(found["groups"][0]["key"], key);
    }
    let records = service.items("/v1/preemptions");
    let day = |n: usize, lost| json!({"key": text(&records[n]["decided_at"])[..10], "lost_resource_seconds": {"gpu": lost}});
    let days = |query: &str| summary(&service, &format!("group_by=day{query}"))["groups"].clone();
    assert_has(&days(""), json!([day(0, 240), day(2, 300)]));
    assert_has(&days(&format!("&to={later}")), json!([day(0, 240)]));
    assert_has(&days(&format!("&from={later}&container=g3")), json!([day(2, 150)]));
}

#[test]
fn no_work_is_lost_by_a_victim_that_runs_or_is_spared() {
    let service = warned();
    let assert_nothing_lost = |outcomes| {
        let totals = totals(&service);
        assert_eq!(
            (&totals["outcomes"], &totals["lost_resource_seconds"]),
            (&outcomes, &json!({}))
        );
        assert_eq!((&totals["kills"], &totals["time_to_grant"]), (&json!({}), &Value::Null));
    };
    assert_nothing_lost(json!({"warned": 2}));
    service.delete("/v1/apps/starving");
    service.plan();
    service.heartbeat("n1", &[]);
    assert_nothing_lost(json!({"spared": 2}));
}

#[test]
fn a_released_victim_loses_its_work_when_it_ends_unless_it_succeeds() {
    let service = warned();
    service.delete("/v1/containers/g2");
    let mut finished = report(&hogs(3));
    finished["exited"] = json!([{"id": "g3", "exit_code": 0}]);
    service.post("/v1/nodes/n1/heartbeat", finished);
    assert_eq!(totals(&service)["outcomes"], json!({"released": 2}));
    assert_eq!(totals(&service)["lost_resource_seconds"], json!({}));
    service.advance("7s");
    service.heartbeat("n1", &hogs(2));
    assert_eq!(totals(&service)["lost_resource_seconds"], json!({"gpu": 107.0}));
}

#[test]
fn a_claim_that_stands_is_told_from_one_that_was_dropped() {
    let service = warned();
    kill(&service, "15s");
    assert_kills(&service, "claim_standing", 0);
    service.delete("/v1/apps/starving");
    service.plan();
    assert_kills(&service, "claim_dropped", 2);
    let newest_first = pluck(&service.items("/v1/preemptions?order=desc"), "/id");
    assert_eq!(summary(&service, "")["never_started"], newest_first);
}

#[test]
fn a_claimant_that_found_room_on_another_node_has_started() {
    let service = warned();
    service.advance("15s");
    service.plan();
    service.heartbeat("n2", &[]);
    service.heartbeat("n2", &[container(&service.place()[0], "starving", 2)]);
    service.heartbeat("n1", &hogs(2));
    assert_kills(&service, "started", 0);
}

#[test]
fn a_container_has_started_only_if_its_node_reported_it() {
    for (is_reported, fate, never) in [(true, "started", 0), (false, "granted_not_started", 2)] {
        let service = warned();
        kill(&service, "15s");
        if is_reported {
            start(&service);
        } else {
            service.plan();
        }
        assert_kills(&service, fate, never);
        service.delete("/v1/nodes/n1");
        assert_kills(&service, fate, never);
    }
}
