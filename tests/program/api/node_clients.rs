//! What a client that stands for a whole cluster needs: ids of its choice, protection, refusals and
//! adoption after an outage.

use serde_json::{Value, json};

use crate::support::tokens::{TokenFile, call};
use crate::support::{Service, assert_has, assert_says, client_command, list, output, text};

fn start() -> Service {
    let service = Service::manual();
    let root = json!({"fair_share_timeout": "0s"});
    service.put("/v1/config", json!({"queues": {"root": root, "root.a": {}, "root.b": {}}}));
    service
}

fn submit(service: &Service, app: &str, request: Value) {
    service
        .post("/v1/apps", json!({"id": app, "app": {"queue": app}, "requests": {"main": request}}));
    service.plan();
}

fn report(service: &Service, node: &str, containers: Value, exited: Value) -> Value {
    let report = json!({"capacity": {"gpu": 2}, "authoritative": true, "containers": containers, "exited": exited});
    service.post(&format!("/v1/nodes/{node}/heartbeat"), report)
}

fn adopted(id: &str, protected: bool) -> Value {
    json!({"id": id, "app": "a", "resources": {"gpu": 1}, "protected": protected})
}

#[test]
fn a_named_container_is_found_by_its_name_and_comes_back_when_it_is_refused() {
    let service = start();
    submit(
        &service,
        "a",
        json!({"resources": {"gpu": 1}, "count": 2, "container_ids": ["ns/pod@1", "ns/pod@1"]}),
    );
    assert_eq!(service.get("/v1/names/ns%2Fpod"), json!({"container": null, "app": "a"}));
    report(&service, "n1", json!([]), json!([]));
    service.plan();
    let starts = report(&service, "n1", json!([]), json!([]))["start"].take();
    assert_eq!(starts[0]["id"], "ns/pod@1");
    assert_eq!(starts[1]["id"].as_str().unwrap().len(), 36, "a live id is not given twice");

    report(&service, "n1", json!([]), json!([{"id": "ns/pod@1", "refused": true}]));
    assert_has(
        &service.get("/v1/containers/ns%2Fpod@1"),
        json!({"cause": "refused", "requeued": true}),
    );
    service.plan();
    report(&service, "n1", json!([]), json!([{"id": "ns/pod@1", "exit_code": 3}]));
    assert_says(
        &output(&mut client_command(&service.url, "why ns/pod")),
        &["ns/pod@1", "exit code 3"],
    );
    assert_eq!(service.call("GET /v1/names/ns%2Fpo", &Value::Null).status, 404);
    service.assert_verifies();
}

#[test]
fn a_tenant_names_no_container() {
    let tokens = TokenFile::new();
    let tenant = tokens.run("--name team --role client --queue root.default");
    let service = tokens.serve();
    let request = json!({"resources": {"gpu": 1}, "count": 1, "container_ids": ["theirs"]});
    let app = json!({"queue": "default"});
    assert_eq!(
        call(&service, &tenant, "POST /v1/apps", json!({"app": app, "requests": {"r": request}}))
            .status,
        403
    );
    assert_eq!(call(&service, &tenant, "PUT /v1/apps/own", app).status, 200);
    assert_eq!(call(&service, &tenant, "PUT /v1/apps/own/requests/r", request).status, 403);
}

#[test]
fn a_protected_container_is_no_victim_and_is_spared_if_it_was_warned() {
    let mut service = start();
    service.register("a", "root.a");
    report(&service, "n1", json!([adopted("x", true), adopted("y", true)]), json!([]));
    submit(&service, "b", json!({"resources": {"gpu": 1}, "count": 1}));
    service.restart();
    assert_eq!(service.get("/v1/apps/b/explain")["requests"][0]["reason"], "protected");
    report(&service, "n1", json!([adopted("x", true), adopted("y", false)]), json!([]));
    service.plan();
    report(&service, "n1", json!([adopted("x", true), adopted("y", true)]), json!([]));
    service.plan();
    let spared = json!({"outcome": "spared", "cause": "protected", "victim": {"container": "y"}});
    assert_has(&service.get("/v1/preemptions/latest"), spared);
    service.assert_verifies();
}

#[test]
fn a_victim_is_not_stuck_until_the_grace_that_its_node_gives_it_has_run_out() {
    let service = start();
    service.register("a", "root.a");
    let mut victim = adopted("y", false);
    report(&service, "n1", json!([adopted("x", true), victim]), json!([]));
    submit(&service, "b", json!({"resources": {"gpu": 1}, "count": 1}));
    let outcome_after = |span, victim: &Value| {
        service.advance(span);
        report(&service, "n1", json!([adopted("x", true), victim]), json!([]));
        service.plan();
        service.get("/v1/preemptions/latest").take()
    };
    let killed_at: jiff::Timestamp =
        text(&outcome_after("15s", &victim)["kill_at"]).parse().unwrap();
    victim["gone_by"] = json!(killed_at + jiff::SignedDuration::from_mins(10));
    assert_eq!(outcome_after("1s", &victim)["outcome"], "killing");
    assert_eq!(outcome_after("14m", &victim)["outcome"], "killing");
    assert_eq!(outcome_after("1m", &victim)["outcome"], "stuck");
    service.assert_verifies();
}

#[test]
fn a_request_that_never_preempts_only_waits() {
    let service = start();
    service.register("a", "root.a");
    report(&service, "n1", json!([adopted("x", false), adopted("y", false)]), json!([]));
    submit(&service, "b", json!({"resources": {"gpu": 1}, "count": 1, "never_preempts": true}));
    assert_eq!(service.get("/v1/apps/b/explain")["requests"][0]["reason"], "preemption_off");
    service.put("/v1/apps/b/requests/eager", json!({"resources": {"gpu": 1}, "count": 1}));
    service.plan();
    assert_eq!(service.get("/v1/preemptions/latest")["claimant"]["request"], "eager");
    service.assert_verifies();
}

#[test]
fn an_authoritative_node_gets_back_what_was_given_up_even_if_it_was_placed_again() {
    let service = start();
    report(&service, "n1", json!([]), json!([]));
    submit(&service, "a", json!({"resources": {"gpu": 1}, "count": 1, "container_ids": ["x"]}));
    service.call("DELETE /v1/nodes/n1", &Value::Null);
    report(&service, "n2", json!([]), json!([]));
    service.plan();
    let mut running = adopted("x", false);
    (running["request"], running["index"]) = (json!("main"), json!(0));
    assert!(list(&report(&service, "n1", json!([running]), json!([]))["kill"]).is_empty());
    service.plan();
    assert_has(
        &service.get("/v1/apps/a"),
        json!({"containers": [{"node": "n1", "request": "main"}]}),
    );
    service.assert_verifies();
}
