//! The limits on running apps, and the cap on masters.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::container;
use crate::support::{Service, assert_has, pluck, text};

fn cluster(config: Value) -> Service {
    let service = Service::manual();
    service.put("/v1/config", config);
    service.heartbeat("n1", &[]);
    service
}

fn states(service: &Service) -> Value {
    pluck(&service.items("/v1/apps"), "/state")
}

#[track_caller]
fn assert_waits(service: &Service, app: &str, reason: &str, words: &str) {
    let answer = &service.get(&format!("/v1/apps/{app}/explain"))["requests"][0];
    assert_eq!(answer["reason"], reason);
    assert!(text(&answer["text"]).contains(words), "{answer}");
}

#[test]
fn an_app_over_a_queues_limit_earns_no_share_until_an_earlier_one_finishes() {
    let queues = json!({"root.p": {"max_running_apps": 1}, "root.p.a": {}, "root.p.b": {}});
    let mut service = cluster(json!({"queues": queues}));
    for (app, queue) in [("first", "p.a"), ("second", "p.b"), ("third", "p.a")] {
        service.register(app, queue);
        service.ask(app, 1, 1);
    }
    assert_eq!(service.place().len(), 1);
    service.restart();
    assert_eq!(states(&service), json!(["active", "held", "held"]));
    assert_eq!(service.get("/v1/apps/first")["fair_share"]["gpu"], 4.0);
    assert_waits(&service, "second", "max_running_apps", "root.p has 1 app running");

    service.delete("/v1/apps/first");
    assert_eq!(states(&service), json!(["active", "held"]));
    assert_has(&service.plan(), json!({"placements": [{"app": "second"}]}));
}

#[test]
fn a_held_app_keeps_nobody_else_waiting() {
    let users = json!({"ann": {"max_running_apps": 2}});
    let service = cluster(json!({"max_running_apps_per_user": 1, "users": users}));
    for (app, user) in [("b1", "bo"), ("b2", "bo"), ("a1", "ann"), ("a2", "ann"), ("a3", "ann")] {
        service.put(&format!("/v1/apps/{app}"), json!({"queue": "default", "user": user}));
    }
    assert_eq!(states(&service), json!(["idle", "held", "idle", "idle", "held"]));
    service.ask("b2", 1, 1);
    assert_waits(&service, "b2", "max_running_apps", "User bo has 1 app running");

    service.delete("/v1/apps/a1");
    assert_eq!(states(&service), json!(["idle", "held", "idle", "idle"]));
    service.put("/v1/config", json!({"users": {"ann": {"max_running_apps": 0}}}));
    assert_eq!(states(&service), json!(["idle", "active", "idle", "idle"]));
}

#[test]
fn an_app_that_is_found_running_is_not_held() {
    let service = cluster(json!({"queues": {"root": {"max_running_apps": 0}}}));
    service.register("before", "default");
    service.heartbeat("n1", &[container("c1", "before", 1), container("c2", "after", 1)]);
    service.register("after", "default");
    assert_eq!(states(&service), json!(["active", "active"]));
}

#[test]
fn masters_stop_at_their_part_of_the_leaf_but_the_first_always_starts() {
    for (part, started) in [(0.0, 1), (0.5, 2), (0.74, 2), (1.0, 4)] {
        let service = cluster(json!({"queues": {"root": {"max_master_share": part}}}));
        for app in ["a", "b", "c", "d"] {
            service.register(app, "default");
            let master = json!({"resources": {"gpu": 1}, "count": 1, "master": true});
            service.put(&format!("/v1/apps/{app}/requests/am"), master);
        }
        assert_eq!(service.place().len(), started, "at {part}");
        if part == 0.5 {
            assert_waits(&service, "d", "master_share", "have 2 GPUs of the 2 GPUs");
        }
    }
}
