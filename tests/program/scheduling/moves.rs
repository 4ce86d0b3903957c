//! Giving a leaf a queue for each user while its apps run.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{config, container};
use crate::support::{Service, assert_has, assert_says, pluck, text};

/// In the leaf `root.a`, Ann fills the node, Bo waits, and one app has no user.
fn live_group() -> (Service, [Value; 2]) {
    let service = Service::manual();
    service.put("/v1/config", config());
    for (app, user) in
        [("x", json!("ann")), ("y", json!("ann")), ("z", json!("b.o")), ("w", Value::Null)]
    {
        service.put(&format!("/v1/apps/{app}"), json!({"queue": "a", "user": user}));
    }
    let running = [container("c1", "x", 2), container("c2", "y", 2)];
    service.heartbeat("n1", &running);
    service.ask("z", 1, 2);
    (service, running)
}

fn split() -> Value {
    let mut config = config();
    config["queues"]["root.a"] = json!({"parent": true});
    config["placement"] =
        json!([{"rule": "user", "create": true, "parent": {"rule": "specified"}}]);
    config
}

#[test]
fn its_apps_move_to_their_users_queues_and_nothing_stops() {
    let (mut service, running) = live_group();
    service.advance("1h");
    service.heartbeat("n1", &running);
    service.put("/v1/config", split());
    service.restart();
    let queues = json!(["root.a.ann", "root.a.ann", "root.a.b_dot_o", "root.a.default"]);
    assert_eq!(pluck(&service.items("/v1/apps"), "/queue"), queues);
    assert_eq!([service.usage("root.a"), service.usage("root.a.ann")], [4, 4]);
    assert_has(&service.heartbeat("n1", &running), json!({"warn": [], "kill": []}));
    assert_eq!(service.get("/v1/apps/z")["fair_share"]["gpu"], 2.0, "users share, and not apps");
    service.unlogged(|| service.put("/v1/apps/x", json!({"queue": "a", "user": "ann"})));

    service.advance("30m");
    let usage = service.get("/v1/reports/usage?group_by=queue").to_string();
    assert_says(&usage, &["root.a.ann"]);
    service.delete("/v1/apps/w");
    assert_eq!(service.logged("queue_removed"), json!([{"queue": "root.a.default"}]));
    service.heartbeat("n1", &running);
    service.plan();
    service.assert_verifies();
}

#[test]
fn a_claim_that_stands_is_carried_out_after_the_move() {
    let (service, running) = live_group();
    service.register("other", "b");
    service.ask("other", 1, 2);
    service.delete("/v1/apps/z");
    assert_has(&service.plan(), json!({"preemptions": [{"claimant": {"app": "other"}}]}));
    service.put("/v1/config", split());
    service.advance("15s");
    service.plan();
    assert_has(&service.heartbeat("n1", &running), json!({"kill": [{"cause": "preempted"}]}));
    service.assert_verifies();
}

#[test]
fn without_a_rule_that_makes_queues_each_users_queue_must_be_declared() {
    let (service, _) = live_group();
    let mut config = config();
    config["queues"]["root.a.ann"] = json!({});
    let refusal = service.unlogged(|| service.call("PUT /v1/config", &config)).problem(409);
    assert_says(text(&refusal["detail"]), &["leaf: z (in root.a, which would get children), w"]);
    config["queues"]["root.a.b_dot_o"] = json!({});
    config["queues"]["root.a.default"] = json!({});
    service.put("/v1/config", config);
    assert_eq!(service.get("/v1/apps/x")["queue"], "root.a.ann");
}
