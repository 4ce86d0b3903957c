//! Apps, requests and containers.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{self, container, contended, greedy, idle};
use crate::support::{assert_has, pluck, text};

#[test]
fn every_write_can_be_repeated() {
    let service = idle();
    service.heartbeat("n1", &[container("c", "etl", 1)]);
    for (call, body) in [
        ("PUT /v1/apps/web", json!({"queue": "root.b", "user": "ops"})),
        ("PUT /v1/apps/web", json!({"queue": "root.b", "user": "ops", "weight": 2})),
        ("PUT /v1/apps/web/requests/r", json!({"resources": {"gpu": 1}, "count": 1})),
        (
            "PUT /v1/apps/web/requests/r",
            json!({"resources": {"gpu": 1}, "count": 2, "priority": 5}),
        ),
        ("DELETE /v1/apps/web/requests/r", Value::Null),
        ("DELETE /v1/apps/web", Value::Null),
        ("DELETE /v1/containers/c", Value::Null),
    ] {
        let before = service.events().len();
        service.call(call, &body).ok();
        assert_eq!(service.events().len(), before + 1, "{call}");
        service.unlogged(|| service.call(call, &body).ok());
    }
}

#[test]
fn a_second_put_may_not_change_what_an_app_or_a_request_is() {
    let service = idle();
    service.ask("etl", 1, 1);
    let app = ("PUT /v1/apps/etl", json!({"queue": "root.a"}));
    let request = ("PUT /v1/apps/etl/requests/main", json!({"resources": {"gpu": 1}, "count": 1}));
    for ((call, first), field, value) in [
        (&app, "queue", json!("root.b")),
        (&app, "user", json!("ops")),
        (&app, "finish_when_done", json!(true)),
        (&request, "resources", json!({"gpu": 2})),
        (&request, "master", json!(true)),
        (&request, "requeue", json!(true)),
        (&request, "locality", json!({"nodes": ["n1"]})),
        (&request, "payload", json!(1)),
    ] {
        let mut body = first.clone();
        body[field] = value;
        assert_eq!(service.unlogged(|| service.call(call, &body)).problem(409)["field"], field);
    }
}

#[test]
fn a_submission_under_a_live_id_changes_nothing_and_must_be_the_same() {
    let service = idle();
    let request = json!({"resources": {"gpu": 1}, "count": 2});
    let app = json!({"queue": "root.a", "weight": 3});
    let first = json!({"id": "job", "app": app, "requests": {"main": request}});
    let registered = service.post("/v1/apps", first.clone());
    assert_eq!(service.unlogged(|| service.post("/v1/apps", first.clone())), registered);

    let with = |path: &str, value: Value| {
        let mut body = first.clone();
        *path.split('.').fold(&mut body, |body, name| &mut body[name]) = value;
        service.unlogged(|| service.call("POST /v1/apps", &body))
    };
    for (field, value) in [
        ("app.queue", json!("root.b")),
        ("app.user", json!("ops")),
        ("app.weight", json!(1)),
        ("app.finish_when_done", json!(true)),
        ("requests.more", request),
        ("requests.main.count", json!(3)),
        ("requests.main.priority", json!(1)),
        ("requests.main.resources", json!({"gpu": 2})),
        ("requests.main.payload", json!(1)),
    ] {
        assert_eq!(with(field, value).problem(409)["field"], field);
    }
    assert_eq!(with("requests", json!({})).problem(409)["field"], "requests.main");
    assert_eq!(with("app.weight", json!(-1)).problem(422)["field"], "app.weight");

    // A late repeat does not bring back what has been withdrawn since.
    service.delete("/v1/apps/job/requests/main");
    service.unlogged(|| service.post("/v1/apps", first));
}

#[test]
fn count_is_the_total_ever_wanted_even_across_a_withdrawal() {
    let service = idle();
    let placed_after_asking = |count| {
        service.ask("etl", count, 1);
        service.place().len()
    };
    assert_eq!([0, 2, 2, 1].map(placed_after_asking), [0, 2, 0, 0]);
    service.ask("etl", 4, 1);
    service.delete("/v1/apps/etl/requests/main");
    assert!(service.place().is_empty());
    assert_eq!(placed_after_asking(3), 1);
}

#[test]
fn an_app_shows_its_share_its_requests_and_the_warnings_on_its_containers() {
    let service = contended();
    let record = service.plan()["preemptions"][0].clone();
    let app = service.get("/v1/apps/greedy");
    let containers = json!([{"id": "g1", "node": "n1"}, {"id": "g2", "node": "n1"}]);
    assert_has(&app, json!({"queue": "root.a", "usage": {"gpu": 4}, "fair_share": {"gpu": 2}}));
    assert_has(&app["containers"], containers);
    assert_eq!(app["containers"].to_string().matches(text(&record["id"])).count(), 1, "{app}");
    assert_has(
        &service.get("/v1/apps/starving"),
        json!({"requests": [{"id": "main", "count": 1}]}),
    );
    assert_eq!(pluck(&service.items("/v1/apps?limit=1"), "/id"), json!(["greedy", "starving"]));
}

#[test]
fn a_finished_app_stays_finished_across_a_restart() {
    let mut service = idle();
    service.heartbeat("n1", &[container("c", "etl", 1)]);
    service.delete("/v1/apps/etl");
    let orders = service.heartbeat("n1", &[container("c", "etl", 1)]);
    assert_has(&orders, json!({"kill": [{"id": "c", "cause": "app_finished"}]}));
    service.heartbeat("n1", &[]);
    let finished = service.get("/v1/apps/etl");
    assert_has(&finished, json!({"id": "etl", "state": "finished"}));

    service.restart();
    assert_eq!(service.get("/v1/apps/etl"), finished);
    assert_eq!(service.get("/v1/containers/c")["cause"], "app_finished");
    service.unlogged(|| {
        service.call("PUT /v1/apps/etl", &json!({"queue": "root.a"})).problem(409);
        let request = json!({"resources": {"gpu": 1}, "count": 1});
        service.call("PUT /v1/apps/etl/requests/more", &request).problem(409);
        service.delete("/v1/apps/etl");
        service.delete("/v1/containers/c");
    });
    let orders = service.heartbeat("n1", &[container("late", "etl", 1)]);
    assert_has(&orders, json!({"kill": [{"id": "late", "cause": "app_finished"}]}));
}

#[test]
fn an_app_can_finish_by_itself() {
    let service = idle();
    service.put("/v1/apps/once", json!({"queue": "root.a", "finish_when_done": true}));
    service.ask("once", 1, 1);
    let id = service.place().remove(0);
    assert_ne!(service.get("/v1/apps/once")["state"], "finished");
    service.exited("n1", &id, 0);
    assert_eq!(service.get("/v1/apps/once")["state"], "finished");
}

#[test]
fn finishing_an_app_releases_its_warned_victim() {
    let service = contended();
    service.plan();
    service.delete("/v1/apps/greedy");
    let kill = json!({"cause": "app_finished"});
    assert_has(&service.heartbeat("n1", &greedy()), json!({"warn": [], "kill": [kill, kill]}));
    service.heartbeat("n1", &[]);
    assert_eq!(pluck(&service.items("/v1/preemptions"), "/outcome"), json!(["released"]));
}

#[test]
fn a_released_container_is_killed_and_does_not_come_back() {
    let service = idle();
    service.ask("etl", 1, 1);
    let id = service.place().remove(0);
    service.delete(&format!("/v1/containers/{id}"));
    let orders = service.heartbeat("n1", &[json!({"id": id})]);
    assert_has(&orders, json!({"start": [], "kill": [{"id": id, "cause": "released"}]}));
    service.heartbeat("n1", &[]);
    assert_eq!(service.get(&format!("/v1/containers/{id}"))["cause"], "released");
    assert!(service.place().is_empty());
}

#[test]
fn an_id_is_only_text() {
    let mut service = idle();
    let (id, in_url) = ("é/<b>' OR 1=1; %_?", "%C3%A9%2F%3Cb%3E'%20OR%201=1;%20%25_%3F");
    service.register(in_url, "root.a");
    service.delete(&format!("/v1/apps/{in_url}"));
    service.restart();
    assert_eq!(service.get(&format!("/v1/apps/{in_url}"))["id"], id);
}

#[test]
fn the_put_that_finishes_an_app_can_be_repeated() {
    let service = clusters::idle();
    service.put("/v1/apps/once", json!({"queue": "root.a", "finish_when_done": true}));
    service.ask("once", 1, 1);
    service.ask("once", 0, 1);
    service.unlogged(|| service.ask("once", 0, 1));
    assert_eq!(service.get("/v1/apps/once")["state"], "finished");
}

#[test]
fn no_app_can_pass_for_a_withheld_one() {
    let (service, app) = (idle(), json!({"queue": "root.a"}));
    service.unlogged(|| {
        service.call("PUT /v1/apps/(withheld)", &app).problem(422);
        service.call("POST /v1/apps", &json!({"id": "(withheld)", "app": app})).problem(422);
    });
}
