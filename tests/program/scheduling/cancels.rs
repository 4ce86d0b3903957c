//! Finishing an app with a grace for its containers.

use serde_json::json;

use crate::support::fixtures::clusters::{container, contended, greedy, idle};
use crate::support::{assert_has, list, pluck};

#[test]
fn its_containers_are_warned_and_killed_only_after_the_grace() {
    let mut service = idle();
    let running = [container("c1", "etl", 1)];
    service.heartbeat("n1", &running);
    service.ask("etl", 1, 1);
    let unreported = service.place();
    service.delete("/v1/apps/etl?grace=true");
    service.unlogged(|| service.delete("/v1/apps/etl?grace=true"));
    assert_has(&service.get("/v1/apps/etl"), json!({"state": "finished", "result": "cancelled"}));
    let orders = service.heartbeat("n1", &running);
    assert_has(&orders, json!({"start": [], "warn": [{"id": "c1", "cause": "app_finished"}]}));
    assert_eq!(service.logged("kill_ordered")[0]["container"], unreported[0]);

    service.advance("14s");
    service.plan();
    assert_eq!(service.heartbeat("n1", &running)["kill"], json!([]));
    service.advance("1s");
    service.plan();
    service.restart();
    let orders = service.heartbeat("n1", &running);
    assert_has(&orders, json!({"warn": [], "kill": [{"id": "c1", "cause": "app_finished"}]}));
    service.exited("n1", "c1", 137);
    assert_has(
        &service.get("/v1/containers/c1"),
        json!({"cause": "app_finished", "requeued": false}),
    );
    service.assert_verifies();
}

#[test]
fn a_plain_delete_kills_at_once_and_cuts_a_grace_short() {
    for calls in [&["etl"][..], &["etl?grace=false"], &["etl?grace=true", "etl"]] {
        let service = idle();
        let running = [container("c1", "etl", 1)];
        service.heartbeat("n1", &running);
        calls.iter().for_each(|call| _ = service.delete(&format!("/v1/apps/{call}")));
        assert_has(&service.heartbeat("n1", &running), json!({"warn": [], "kill": [{"id": "c1"}]}));
    }
}

#[test]
fn a_victim_keeps_its_deadline_and_is_not_spared_back_to_life() {
    let service = contended();
    service.plan();
    let victim = service.heartbeat("n1", &greedy())["warn"][0].clone();
    service.advance("10s");
    service.delete("/v1/apps/greedy?grace=true");
    service.delete("/v1/apps/starving");
    service.advance("5s");
    service.plan();
    let orders = service.heartbeat("n1", &greedy());
    assert_eq!(pluck(list(&orders["kill"]), "/id"), json!([victim["id"]]));
    assert_eq!(list(&orders["warn"]).len(), 1);
    service.assert_verifies();
}
