//! The node protocol.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{
    self, container, contended, greedy, idle, no_orders, report,
};
use crate::support::{JSON, Service, assert_has, list, pluck, text, time};

fn state_of(service: &Service, container: &str) -> Value {
    service.get(&format!("/v1/containers/{container}"))
}

#[test]
fn the_first_heartbeat_registers_a_node_and_one_with_no_news_is_not_logged() {
    let service = Service::manual();
    let body =
        json!({"rack": "r1", "capacity": {"gpu": 4}, "containers": [], "from_the_future": 1});
    let beat = || service.post("/v1/nodes/host-7:8041/heartbeat", body.clone());
    assert_eq!(beat(), no_orders());
    assert_eq!(service.unlogged(beat), no_orders());
    let node = json!({"id": "host-7:8041", "rack": "r1", "capacity": {"gpu": 4}});
    assert_has(&service.get("/v1/nodes/host-7:8041"), node.clone());
    assert_has(&service.get("/v1/nodes"), json!({"items": [node], "next": null}));
}

#[test]
fn a_start_is_repeated_until_the_container_is_reported() {
    let service = idle();
    let payload = r#"{"command":["train","é \"x\""],"seed":123456789012345678901234567890}"#;
    let body = format!(r#"{{"resources": {{"gpu": 2}}, "count": 1, "payload": {payload}}}"#);
    service.send("PUT /v1/apps/etl/requests/main", &[JSON], body).ok();
    let id = service.place().remove(0);
    for _ in 0..2 {
        let reply = service.call("POST /v1/nodes/n1/heartbeat", &report(&[]));
        let start =
            json!({"id": id, "app": "etl", "request": "main", "index": 0, "resources": {"gpu": 2}});
        assert_has(&reply.ok(), json!({"start": [start], "warn": [], "kill": []}));
        assert!(reply.text.contains(payload), "{}", reply.text);
    }
    assert_eq!(service.heartbeat("n1", &[json!({"id": id})]), no_orders());

    service.exited("n1", &id, 3);
    service.unlogged(|| service.exited("n1", &id, 3));
    assert_has(&state_of(&service, &id), json!({"cause": "exited", "exit_code": 3}));
    assert_eq!((service.usage("root"), service.place().len()), (0, 0));
}

#[test]
fn a_container_that_came_and_went_between_heartbeats_is_not_placed_again() {
    let service = idle();
    service.ask("etl", 1, 1);
    let id = service.place().remove(0);
    assert_eq!(service.exited("n1", &id, 0), no_orders());
    assert_has(&state_of(&service, &id), json!({"cause": "exited", "exit_code": 0}));
    assert!(service.place().is_empty());
}

#[test]
fn a_container_of_an_unknown_app_takes_room_and_is_no_victim_until_the_app_registers() {
    let service = idle();
    assert_eq!(service.heartbeat("n1", &greedy()), no_orders());
    service.ask("etl", 1, 2);
    assert_has(&service.plan(), json!({"placements": [], "preemptions": []}));
    assert_eq!(service.usage("root"), 0);

    service.register("greedy", "root.b");
    assert_eq!(service.usage("root.b"), 4);
    assert_has(&service.plan(), json!({"preemptions": [{"victim": {"app": "greedy"}}]}));
}

#[test]
fn an_adopted_container_started_no_later_than_now() {
    let service = idle();
    let now = service.advance("0s");
    let (mut old, mut future) = (container("old", "etl", 1), container("future", "etl", 1));
    old["started_at"] = json!("2020-01-05T12:00:00+02:00");
    future["started_at"] = json!("2999-01-01T00:00:00Z");
    service.heartbeat("n1", &[old, future]);
    assert_eq!(state_of(&service, "old")["started_at"], "2020-01-05T10:00:00.000Z");
    assert_eq!(time(&state_of(&service, "future")["started_at"]), now);
}

#[test]
fn what_cannot_be_adopted_is_ordered_killed() {
    let service = idle();
    service.register("over", "root.a");
    service.delete("/v1/apps/over");
    service.heartbeat("n2", &[container("elsewhere", "etl", 1)]);
    service.heartbeat("n3", &[container("given-up", "etl", 1)]);
    service.delete("/v1/nodes/n3");

    for (reported, cause) in [
        (json!({"id": "sizeless", "app": "etl"}), "unknown"),
        (container("elsewhere", "etl", 1), "unknown"),
        (container("given-up", "etl", 1), "unknown"),
        (container("orphan", "over", 1), "app_finished"),
    ] {
        let kill = json!({"kill": [{"id": reported["id"], "cause": cause}]});
        assert_has(&service.heartbeat("n1", &[reported]), kill);
        assert_eq!(service.usage("root"), 1);
        assert_eq!(service.heartbeat("n1", &[]), no_orders());
    }
    assert_eq!(state_of(&service, "elsewhere")["node"], "n2");
}

#[test]
fn a_late_heartbeat_is_refused_unless_the_agent_has_restarted() {
    let service = idle();
    let beat = |boot: &str, seq: u64, containers: &[Value]| {
        let mut body = report(containers);
        (body["boot"], body["seq"]) = (json!(boot), json!(seq));
        service.call("POST /v1/nodes/n1/heartbeat", &body)
    };
    let running = [container("c", "etl", 1)];
    for seq in [7, 9, 9] {
        beat("first", seq, &running).ok();
    }
    assert_eq!(service.unlogged(|| beat("first", 8, &[])).problem(409)["field"], "seq");
    assert_eq!(service.usage("root"), 1);
    beat("second", 1, &[]).ok();
    assert_eq!(service.usage("root"), 0);
}

#[test]
fn a_victim_is_warned_then_killed_and_its_record_is_linked() {
    let service = contended();
    let record = service.plan()["preemptions"][0].clone();
    let (id, preemption) = (&record["victim"]["container"], &record["id"]);
    let kill_at = time(&record["decided_at"]) + jiff::SignedDuration::from_secs(15);
    let orders = service.heartbeat("n1", &greedy());
    assert_has(&orders, json!({"warn": [{"id": id, "preemption": preemption}], "kill": []}));
    assert_eq!(time(&orders["warn"][0]["kill_at"]), kill_at);

    service.advance("15s");
    service.plan();
    let kill = json!({"id": id, "cause": "preempted", "preemption": preemption});
    assert_has(&service.heartbeat("n1", &greedy()), json!({"warn": [], "kill": [kill]}));

    let survivors: Vec<_> = greedy().into_iter().filter(|c| c["id"] != *id).collect();
    assert_eq!(service.heartbeat("n1", &survivors), no_orders());
    assert_has(
        &state_of(&service, text(id)),
        json!({"cause": "preempted", "preemption": preemption}),
    );
    assert_has(&service.plan(), json!({"placements": [{"claim": record["claim"]}]}));
}

#[test]
fn a_unit_lost_with_its_node_comes_back_under_its_index_only_with_requeue() {
    for (requeue, indexes) in [(true, json!([1])), (false, json!([]))] {
        let service = idle();
        service.heartbeat("n2", &[]);
        let request = json!({"resources": {"gpu": 4}, "count": 2, "requeue": requeue});
        service.put("/v1/apps/etl/requests/main", request);
        let plan = service.plan();
        for placed in list(&plan["placements"]) {
            service.heartbeat(text(&placed["node"]), &[json!({"id": placed["container"]})]);
        }
        let second = &plan["placements"][1];
        service.delete(&format!("/v1/nodes/{}", text(&second["node"])));
        assert_eq!(state_of(&service, text(&second["container"]))["cause"], "node_lost");

        service.heartbeat("n3", &[]);
        service.plan();
        assert_eq!(pluck(list(&service.heartbeat("n3", &[])["start"]), "/index"), indexes);
    }
}

#[test]
fn a_container_that_never_starts_is_pending_again_after_the_start_timeout() {
    let service = idle();
    let mut config = clusters::config();
    config["start_timeout"] = json!("30s");
    service.put("/v1/config", config);
    service.ask("etl", 1, 1);
    let first = service.place().remove(0);
    service.advance("29s");
    assert!(service.place().is_empty());
    service.advance("1s");
    let second = service.place().remove(0);
    assert_eq!(state_of(&service, &first)["cause"], "start_timeout");
    let orders = json!({"start": [{"id": second, "index": 0}], "kill": [{"id": first}]});
    assert_has(&service.heartbeat("n1", &[container(&first, "etl", 1)]), orders);
}

#[test]
fn a_silent_node_is_given_up_and_a_restart_gives_it_a_whole_timeout() {
    let mut service = idle();
    let nodes_after = |service: &Service, wait: &str| {
        service.advance(wait);
        service.plan();
        pluck(&service.items("/v1/nodes"), "/id")
    };
    service.heartbeat("n2", &[]);
    assert_eq!(nodes_after(&service, "9m"), json!(["n1", "n2"]));
    service.heartbeat("n2", &[]);
    assert_eq!(nodes_after(&service, "1m"), json!(["n2"]));
    service.restart();
    assert_eq!(nodes_after(&service, "599s"), json!(["n2"]));
    assert_eq!(nodes_after(&service, "1s"), json!([]));
}

#[test]
fn deleting_a_node_can_be_repeated() {
    let service = idle();
    service.delete("/v1/nodes/n1");
    service.unlogged(|| service.delete("/v1/nodes/n1"));
    service.call("GET /v1/nodes/n1", &Value::Null).problem(404);
}

#[test]
fn large_payloads_are_handed_out_over_several_replies() {
    let service = clusters::idle();
    let beat = |running: &[serde_json::Value]| {
        let report = json!({"capacity": {"gpu": 100}, "containers": running});
        list(&service.post("/v1/nodes/n1/heartbeat", report)["start"]).to_vec()
    };
    beat(&[]);
    let request =
        json!({"resources": {"gpu": 1}, "count": 100, "payload": "x".repeat((64 << 10) - 2)});
    service.put("/v1/apps/etl/requests/main", request);
    service.plan();
    let started: Vec<_> = beat(&[]).iter().map(|order| json!({"id": order["id"]})).collect();
    assert_eq!((started.len(), beat(&started).len()), (64, 36));
}

#[test]
fn a_late_heartbeat_is_refused_after_a_restart_too() {
    let mut service = idle();
    let numbered = |seq: u64, containers: &[Value]| json!({"capacity": {"gpu": 4}, "boot": "x", "seq": seq, "containers": containers});
    service.post("/v1/nodes/n1/heartbeat", numbered(5, &[container("c", "etl", 1)]));
    service.restart();
    service.call("POST /v1/nodes/n1/heartbeat", &numbered(2, &[])).problem(409);
    assert_eq!(state_of(&service, "c")["state"], "running");
}

#[test]
fn a_payload_that_would_break_a_nodes_parser_is_refused() {
    let service = idle();
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    for (payload, status) in
        [(nested(49), 422), (nested(20_000), 422), ("1e999".into(), 422), (nested(48), 200)]
    {
        let body = format!(r#"{{"resources": {{"gpu": 1}}, "count": 1, "payload": {payload}}}"#);
        let reply = service.send("PUT /v1/apps/etl/requests/main", &[JSON], body);
        assert_eq!(
            (reply.status, reply.headers.contains_key("connection")),
            (status, status == 422)
        );
    }
}

#[test]
fn an_adopted_container_takes_the_unit_that_it_names_unless_that_has_run_since() {
    let service = Service::manual();
    service.register("array", "root.default");
    service.ask("array", 3, 1);
    service.heartbeat("n2", &[]);
    let earlier = service.advance("0s");
    service.advance("1m");
    let unit = |id: &str, index: u32| {
        json!({"id": id, "app": "array", "request": "main", "index": index,
               "resources": {"gpu": 1}, "started_at": earlier})
    };
    let indices = |orders: &Value| pluck(list(&orders["start"]), "/index");
    service.heartbeat("n1", &[unit("old2", 2)]);
    service.put("/v1/nodes/n1/cordon", json!({}));
    service.plan();
    let orders = service.heartbeat("n2", &[]);
    assert_eq!(indices(&orders), json!([0, 1]));

    // The first of the two starts is reported, and the second is not.
    let started = [json!({"id": orders["start"][0]["id"]})];
    service.heartbeat("n2", &started);
    let orders = service.heartbeat("n1", &[unit("old2", 2), unit("old0", 0), unit("old1", 1)]);
    assert_has(&orders["kill"], json!([{"id": "old0"}]));
    assert_has(&service.get("/v1/containers/old1"), json!({"request": "main", "index": 1}));
    service.plan();
    assert_eq!(indices(&service.heartbeat("n2", &started)), json!([]));
    service.assert_verifies();
}
