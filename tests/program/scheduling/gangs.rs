//! How a running gang meets drains, releases and a log that does not know of it. `tests/cases` has
//! how gangs are planned.

use serde_json::{Value, json};

use crate::support::{Service, assert_has, list};

const NODES: [&str; 2] = ["n1", "n2"];

/// A gang of two that needs both nodes, and is pending.
fn pending_gang() -> Service {
    let service = Service::manual();
    service.put("/v1/config", json!({"node_timeout": "never", "queues": {"root.a": {}}}));
    NODES.into_iter().for_each(|node| _ = report(&service, node, json!([]), json!([])));
    service.register("job", "root.a");
    let spec = json!({"resources": {"gpu": 4}, "count": 2, "min_count": 2, "requeue": true});
    service.put("/v1/apps/job/requests/main", spec);
    service
}

/// The gang runs. This also returns what each node reports of it.
fn running_gang() -> (Service, [Value; 2]) {
    let service = pending_gang();
    service.plan();
    let running = NODES.map(|node| {
        let started =
            json!([{"id": report(&service, node, json!([]), json!([]))["start"][0]["id"]}]);
        report(&service, node, started.clone(), json!([]));
        started
    });
    (service, running)
}

fn report(service: &Service, node: &str, containers: Value, exited: Value) -> Value {
    let body = json!({"capacity": {"gpu": 4}, "containers": containers, "exited": exited});
    service.post(&format!("/v1/nodes/{node}/heartbeat"), body)
}

fn exit(service: &Service, node: &str, running: &Value, code: i64) {
    report(service, node, json!([]), json!([{"id": running[0]["id"], "exit_code": code}]));
}

fn placed(service: &Service) -> usize {
    list(&service.plan()["placements"]).len()
}

fn warnings(service: &Service, node: &str, running: &Value) -> usize {
    list(&report(service, node, running.clone(), json!([]))["warn"]).len()
}

fn member(index: usize) -> Value {
    let id = format!("from-before-{index}");
    json!([{"id": id, "app": "job", "request": "main", "index": index, "resources": {"gpu": 4}}])
}

#[test]
fn a_drain_warns_the_whole_gang_at_once_and_lifting_it_does_not_lose_the_job() {
    let (service, running) = running_gang();
    service.put("/v1/nodes/n1/cordon", json!({"drain": true}));
    service.plan();
    service.delete("/v1/nodes/n1/cordon");
    service.plan();
    for (node, running) in NODES.into_iter().zip(&running) {
        assert_eq!(warnings(&service, node, running), 1);
    }

    exit(&service, "n2", &running[1], 0);
    assert_eq!(placed(&service), 0);
    exit(&service, "n1", &running[0], 143);
    assert_eq!(placed(&service), 2);
    service.assert_verifies();
}

#[test]
fn a_drained_gang_whose_members_all_finish_in_the_grace_is_done() {
    let (service, running) = running_gang();
    service.put("/v1/nodes/n1/cordon", json!({"drain": true}));
    service.plan();
    NODES.into_iter().zip(&running).for_each(|(node, running)| exit(&service, node, running, 0));
    service.delete("/v1/nodes/n1/cordon");
    assert_eq!(placed(&service), 0);
}

#[test]
fn releasing_a_member_stops_the_gang_for_good_and_a_repeated_put_does_not_revive_it() {
    let (service, running) = running_gang();
    service.delete(&format!("/v1/containers/{}", running[0][0]["id"].as_str().unwrap()));
    exit(&service, "n1", &running[0], 0);
    service.plan();
    assert_eq!(warnings(&service, "n2", &running[1]), 1);
    exit(&service, "n2", &running[1], 143);

    let spec = json!({"resources": {"gpu": 4}, "count": 2, "min_count": 2, "requeue": true});
    service.put("/v1/apps/job/requests/main", spec);
    assert_eq!(placed(&service), 0);
    service.assert_verifies();
}

#[test]
fn a_member_that_fails_at_once_does_not_requeue_through_one_that_had_yet_to_start() {
    let service = pending_gang();
    service.plan();
    let first = json!([{"id": report(&service, "n1", json!([]), json!([]))["start"][0]["id"]}]);
    exit(&service, "n1", &first, 127);
    service.plan();
    report(&service, "n2", json!([]), json!([]));
    assert_eq!(placed(&service), 0);
    assert_has(&service.get("/v1/apps/job")["containers"], json!([]));
}

#[test]
fn a_gang_that_the_nodes_run_whole_is_adopted_and_left_alone() {
    let service = pending_gang();
    NODES
        .into_iter()
        .zip(0..)
        .for_each(|(node, at)| _ = report(&service, node, member(at), json!([])));
    assert_eq!(placed(&service), 0);
    assert_eq!(warnings(&service, "n1", &member(0)), 0);
    service.assert_verifies();
}

#[test]
fn a_gang_that_is_adopted_in_part_is_stopped_and_started_whole() {
    let mut service = pending_gang();
    report(&service, "n2", member(1), json!([]));
    assert_eq!(placed(&service), 0);
    service.restart();
    assert_eq!(warnings(&service, "n2", &member(1)), 1);
    exit(&service, "n2", &member(1), 143);
    assert_eq!(placed(&service), 2);
    service.assert_verifies();
}
