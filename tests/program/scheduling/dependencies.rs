//! Apps that come after others.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{idle, report};
use crate::support::tokens::{TokenFile, call};
use crate::support::{Service, assert_has, assert_says, pluck, text};

fn job(id: &str, mut app: Value) -> Value {
    app["queue"] = json!("b");
    app["finish_when_done"] = json!(true);
    json!({"id": id, "app": app, "requests": {"main": {"resources": {"gpu": 1}, "count": 1}}})
}

fn submit(service: &Service, id: &str, app: Value) -> Value {
    service.post("/v1/apps", job(id, app))
}

/// Places the one unit that is waiting, and has it exit with `code`.
fn run(service: &Service, code: i32) {
    let [container] = &service.place()[..] else { panic!("not one unit was placed") };
    service.exited("n1", container, code);
}

fn state(service: &Service, app: &str) -> Value {
    service.get(&format!("/v1/apps/{app}"))["state"].clone()
}

#[test]
fn an_app_earns_no_share_until_all_that_it_comes_after_have_ended() {
    let mut service = idle();
    submit(&service, "prepare", json!({}));
    submit(&service, "train", json!({"after": ["prepare"]}));
    submit(&service, "report", json!({"after": ["prepare"], "after_any": ["train"]}));
    assert_eq!(service.get("/v1/apps/prepare")["fair_share"]["gpu"], 4.0);
    let wait = service.wait_of("report");
    assert_eq!(wait["reason"], "dependency");
    assert_says(text(&wait["text"]), &["for prepare to succeed and for train to end"]);

    let prepare = service.place();
    service.advance("1m");
    service.exited("n1", &prepare[0], 0);
    service.restart();
    assert_eq!([state(&service, "train"), state(&service, "report")], ["active", "held"]);
    service.put("/v1/apps/report/priority", json!({"priority": 1}));
    run(&service, 1);
    run(&service, 0);
    assert_eq!(service.get("/v1/apps/report")["result"], "succeeded");
    service.advance("1s");
    let usage = service.get("/v1/reports/usage");
    assert_eq!(usage["totals"]["mean_wait_seconds"], 0.0, "none of them waited for room");
    let late = submit(&service, "late", json!({"after": ["report"], "after_any": ["train"]}));
    assert_eq!(late["state"], "active");
    service.assert_verifies();
}

#[test]
fn a_failure_cancels_the_chain_behind_it_with_the_reason() {
    let service = idle();
    submit(&service, "a", json!({}));
    submit(&service, "b", json!({"after": ["a"]}));
    submit(&service, "c", json!({"after": ["b"]}));
    submit(&service, "cleanup", json!({"after_any": ["c"]}));
    run(&service, 3);
    let cancelled = |dependency| json!({"result": "cancelled", "cancelled_by": "scheduler", "failed_dependency": dependency});
    assert_has(&service.get("/v1/apps/b"), cancelled("a"));
    assert_has(&service.get("/v1/apps/c"), cancelled("b"));
    assert_eq!(state(&service, "cleanup"), "active");
    assert_has(&submit(&service, "too-late", json!({"after": ["a"]})), cancelled("a"));
    let story = pluck(&service.items("/v1/apps/c/history"), "/text").to_string();
    assert_says(&story, &["It had to wait for b to succeed", "because b did not succeed"]);
    service.assert_verifies();
}

#[test]
fn a_dependency_that_is_lost_in_a_cycle_settles_its_dependents_there() {
    let service = idle();
    submit(&service, "a", json!({}));
    submit(&service, "b", json!({"after": ["a"]}));
    submit(&service, "c", json!({"after_any": ["a"]}));
    service.heartbeat("n1", &[json!({"id": service.place()[0]})]);
    service.advance("11m");
    service.heartbeat("n2", &[]);
    assert_has(&service.plan(), json!({"placements": [{"app": "c"}]}));
    assert_eq!(service.get("/v1/apps/b")["failed_dependency"], "a");
    service.assert_verifies();
}

#[test]
fn a_cancelled_app_has_not_ended_while_it_cleans_up() {
    let service = idle();
    submit(&service, "a", json!({}));
    submit(&service, "early", json!({"after_any": ["a"]}));
    service.heartbeat("n1", &[json!({"id": service.place()[0]})]);
    service.delete("/v1/apps/a?grace=true");
    submit(&service, "late", json!({"after_any": ["a"]}));
    assert_eq!([state(&service, "early"), state(&service, "late")], ["held", "held"]);
    service.post("/v1/nodes/n1/heartbeat", report(&[]));
    assert_eq!([state(&service, "early"), state(&service, "late")], ["active", "active"]);
}

#[test]
fn an_app_that_waits_for_another_takes_no_place_under_a_limit_and_then_keeps_to_it() {
    let service = idle();
    service.put("/v1/config", json!({"queues": {"root.a": {}, "root.b": {"max_running_apps": 1}}}));
    submit(&service, "follower", json!({"after": ["etl"]}));
    assert_eq!(submit(&service, "free", json!({}))["state"], "active");
    service.ask("etl", 1, 1);
    let placed = service.place();
    let mut ended = report(&[json!({"id": placed[1]})]);
    ended["exited"] = json!([{"id": placed[0], "exit_code": 0}]);
    service.post("/v1/nodes/n1/heartbeat", ended);
    service.delete("/v1/apps/etl");
    assert_eq!(service.wait_of("follower")["reason"], "max_running_apps");
    service.delete("/v1/apps/free");
    assert_eq!(state(&service, "follower"), "active");
}

#[test]
fn a_dependency_must_be_an_app_that_the_caller_may_see() {
    let file = TokenFile::new();
    let admin = file.run("--name ops --role admin");
    let client = file.run("--name b --role client --queue root.b");
    let service = file.serve();
    call(&service, &admin, "PUT /v1/config", json!({"queues": {"root.a": {}, "root.b": {}}})).ok();
    call(&service, &admin, "PUT /v1/apps/foreign", json!({"queue": "a"})).ok();
    for (token, id) in
        [(&client, "foreign"), (&client, "absent"), (&admin, "absent"), (&admin, "x")]
    {
        let refusal = call(&service, token, "POST /v1/apps", job("x", json!({"after_any": [id]})));
        let detail = format!("app.after_any: there is no app {id:?}");
        assert_eq!(refusal.problem(422)["detail"], detail);
    }
    let many: Vec<_> = (0..1_001).map(|number| format!("app{number}")).collect();
    let refusal = call(&service, &client, "POST /v1/apps", job("x", json!({"after": many})));
    assert_says(text(&refusal.problem(422)["detail"]), &["more than 1000 apps"]);
}
