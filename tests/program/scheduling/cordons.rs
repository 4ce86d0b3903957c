//! Taking nodes out of use, and emptying them.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{idle, no_orders};
use crate::support::{
    Process, Service, assert_has, assert_metrics, assert_says, client_command, eventually, failure,
    json_output, output, pluck, time,
};

const CORDON: &str = "/v1/nodes/n1/cordon";

/// One container of `etl` runs on `n1`. Returns its id, and how its node lists it.
fn busy() -> (Service, String, [Value; 1]) {
    let service = idle();
    let request = json!({"resources": {"gpu": 2}, "count": 1, "requeue": true});
    service.put("/v1/apps/etl/requests/main", request);
    let id = service.place().remove(0);
    let listed = [json!({"id": id})];
    service.heartbeat("n1", &listed);
    (service, id, listed)
}

#[test]
fn a_cordon_outlasts_heartbeats_restarts_and_the_node() {
    let mut service = idle();
    let cordon = service.put(CORDON, Value::Null);
    assert_has(&cordon, json!({"node": "n1", "drain": false, "reason": null, "live": true}));
    service.unlogged(|| service.put(CORDON, json!({})));
    service.ask("etl", 1, 1);
    service.heartbeat("n1", &[]);
    service.restart();
    assert!(service.place().is_empty());
    assert_eq!(service.get("/v1/nodes/n1")["cordon"], cordon);
    assert_eq!(service.wait_of("etl")["reason"], "no_node");

    service.delete("/v1/nodes/n1");
    assert_has(&service.get("/v1/cordons")["items"], json!([{"node": "n1", "live": false}]));
    assert_metrics(&service, &[("nodes_cordoned", 1.0), ("nodes_draining", 0.0)]);
    service.heartbeat("n1", &[]);
    assert!(service.place().is_empty());

    service.delete(CORDON);
    service.unlogged(|| service.delete(CORDON));
    assert_eq!(service.place().len(), 1);
}

#[test]
fn a_drain_gives_grace_then_kills_and_the_unit_runs_elsewhere() {
    let (mut service, id, listed) = busy();
    service.heartbeat("n2", &[]);
    let since = time(&service.put(CORDON, json!({"drain": true, "reason": "<b>disks"}))["since"]);
    service.plan();
    let warned = service.heartbeat("n1", &listed);
    assert_has(&warned, json!({"warn": [{"id": id, "preemption": null}], "kill": []}));
    assert_eq!(time(&warned["warn"][0]["kill_at"]).duration_since(since).as_secs(), 15);
    let why = |service: &Service| output(&mut client_command(&service.url, &format!("why {id}")));
    assert_says(&why(&service), &["its node is being drained, and it has until"]);
    let overview = service.page("/");
    overview.says(&["n1 draining"]);
    assert!(overview.text.contains("&lt;b&gt;disks"));
    service.page("/apps/etl").says(&["warned (drain)"]);

    service.advance("14s");
    service.restart();
    service.plan();
    assert_eq!(service.heartbeat("n1", &listed), warned);
    service.advance("1s");
    service.plan();
    assert_has(&service.heartbeat("n1", &listed)["kill"], json!([{"id": id, "cause": "drained"}]));
    service.exited("n1", &id, 137);

    let ended = json!({"state": "ended", "cause": "drained", "requeued": true, "preemption": null});
    assert_has(&service.get(&format!("/v1/containers/{id}")), ended);
    assert_has(&service.plan()["placements"], json!([{"node": "n2", "index": 0}]));
    assert_says(
        &why(&service),
        &["its node was drained (exit code 137), and its unit was requeued"],
    );
    let story = pluck(&service.items("/v1/apps/etl/history"), "/text").to_string();
    assert_says(&story, &["was warned of a drain", "was stopped to drain its node"]);
    let lost = r#"drained_resource_seconds_total{queue="root.a",resource="gpu"}"#;
    assert_metrics(&service, &[("drained_containers_total", 1.0), (lost, 30.0)]);
    assert!(service.items("/v1/preemptions").is_empty());
    service.assert_verifies();
}

#[test]
fn lifting_a_drain_lifts_its_warnings() {
    for lift in ["PUT", "DELETE"] {
        let (service, id, listed) = busy();
        service.put(CORDON, json!({"drain": true}));
        service.plan();
        service.call(&format!("{lift} {CORDON}"), &Value::Null).ok();
        service.advance("1m");
        service.plan();
        assert_eq!(service.heartbeat("n1", &listed), no_orders());
        assert_has(
            &service.get(&format!("/v1/containers/{id}")),
            json!({"state": "running", "cause": null}),
        );
    }
}

#[test]
fn work_that_finishes_in_its_grace_is_not_run_again() {
    let (service, id, _) = busy();
    service.put(CORDON, json!({"drain": true}));
    service.plan();
    service.exited("n1", &id, 0);
    assert_has(
        &service.get(&format!("/v1/containers/{id}")),
        json!({"cause": "exited", "requeued": false}),
    );
}

#[test]
fn a_mistake_changes_nothing() {
    let service = idle();
    service.unlogged(|| {
        service.call("PUT /v1/nodes/n9/cordon", &Value::Null).problem(404);
        service.call("DELETE /v1/nodes/n9/cordon", &Value::Null).problem(404);
        service.call(&format!("PUT {CORDON}?drain=true"), &Value::Null).problem(422);
        for body in [json!({"drian": true}), json!({"drain": "yes"}), json!({"reason": "a\nb"})] {
            service.call(&format!("PUT {CORDON}"), &body).problem(422);
        }
        assert_says(
            &failure(&mut client_command(&service.url, "drain n1 n9")),
            &[r#"there is no node "n9""#],
        );
    });
}

#[test]
fn the_commands_cordon_drain_wait_and_uncordon() {
    let (service, id, _) = busy();
    service.heartbeat("n2", &[]);
    let run = |args| client_command(&service.url, args);
    assert_says(
        &output(&mut run("cordon n2 n1 --reason disks")),
        &["n1 is cordoned, and runs 1 container"],
    );
    assert_eq!(pluck(&service.items("/v1/cordons?limit=1"), "/node"), json!(["n1", "n2"]));

    let drain = || {
        let mut command = run("drain n1 --wait");
        let process = Process(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        let drains = || service.get("/v1/nodes/n1")["cordon"]["drain"] == true;
        eventually("the drain", || drains().then_some(()));
        process
    };
    let mut lifted = drain();
    output(&mut run("cordon n1"));
    assert_eq!(lifted.exit().code(), Some(1));
    let mut emptied = drain();
    service.plan();
    assert!(emptied.0.try_wait().unwrap().is_none());
    service.exited("n1", &id, 143);
    assert!(emptied.exit().success());

    let wanted = json!([{"node": "n1", "drain": true, "reason": "disks"}, {"node": "n2"}]);
    assert_has(&json_output(&mut run("uncordon n1 n2")), wanted);
    assert!(service.items("/v1/cordons").is_empty());
}
