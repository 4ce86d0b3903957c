//! `/metrics`.

use serde_json::{Value, json};

use crate::support::{Service, assert_metrics};

#[test]
fn a_preemption_is_counted_once_from_starvation_to_grant() {
    let mut service = Service::manual();
    service.put("/v1/config", json!({"queues": {"root.a": {}, "root.b": {}}}));
    service.put("/v1/apps/hog", json!({"queue": "root.a"}));
    service.put("/v1/apps/new", json!({"queue": "root.b"}));
    let report = |service: &Service, count: u32| {
        let container = |n| json!({"id": format!("c{n}"), "app": "hog", "resources": {"gpu": 2}});
        let containers: Value = (0..count).map(container).collect();
        let report = json!({"capacity": {"gpu": 8}, "containers": containers});
        service.post("/v1/nodes/n1/heartbeat", report);
    };
    report(&service, 4);
    service.put("/v1/apps/new/requests/r", json!({"resources": {"gpu": 4}, "count": 1}));
    service.plan();
    service.advance("60s");
    let starving = [
        (r#"queue_usage{queue="root.a",resource="gpu"}"#, 8.0),
        (r#"queue_pending{queue="root.b",resource="gpu"}"#, 4.0),
        (r#"queue_fair_share{queue="root.b",resource="gpu"}"#, 4.0),
        (r#"queue_starved{queue="root.a"}"#, 0.0),
        (r#"queue_starved{queue="root.b"}"#, 1.0),
        (r#"queue_starvation_seconds{queue="root.b"}"#, 60.0),
    ];
    assert_metrics(&service, &starving);

    service.plan();
    service.post("/v1/plans", json!({"dry_run": true}));
    service.advance("15s");
    service.plan();
    report(&service, 2);
    service.plan();
    let killed = r#"preemptions_total{reason="fair_share",outcome="killed"}"#;
    let served = [
        (r#"preemptions_total{reason="fair_share",outcome="warned"}"#, 2.0),
        (killed, 2.0),
        (r#"preemptions_total{reason="min_share",outcome="killed"}"#, 0.0),
        (r#"lost_resource_seconds_total{queue="root.a",resource="gpu"}"#, 2.0 * 2.0 * 75.0),
        ("claim_to_grant_seconds_count", 1.0),
        ("claim_to_grant_seconds_sum", 15.0),
        ("cycle_seconds_count", 4.0),
        ("follower_lag_events", 0.0),
        ("leader", 1.0),
    ];
    assert_metrics(&service, &served);

    service.restart();
    assert_metrics(&service, &[(killed, 0.0), ("seq", service.events().len() as f64)]);
}

#[test]
fn a_queues_name_stays_a_label_and_leaves_with_it() {
    let service = Service::manual();
    service.put("/v1/config", json!({"queues": {r#"root.é"} 1\"#: {}}}));
    let escaped = r#"queue_starved{queue="root.é\"} 1\\"}"#;
    assert_metrics(&service, &[(escaped, 0.0), ("commit_seconds_count", 2.0)]);
    service.put("/v1/config", json!({}));
    assert!(!service.send("GET /metrics", &[], "").text.contains('é'));
}
