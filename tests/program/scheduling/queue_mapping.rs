//! Placement rules, and the queues that they make on demand.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::container;
use crate::support::{Service, assert_has, pluck, text};

fn with_rules(rules: Value) -> Service {
    let service = Service::manual();
    service.put("/v1/config", config(rules));
    service
}

fn config(rules: Value) -> Value {
    let users = json!({"parent": true, "on_demand": {"max": {"gpu": 2}, "policy": "fifo"}});
    json!({"placement": rules, "queues": {"root.etl": {}, "root.shared": {}, "root.users": users}})
}

fn queues(service: &Service) -> Value {
    pluck(&service.items("/v1/queues"), "/name")
}

fn refusal(service: &Service, app: Value) -> String {
    let problem = service.unlogged(|| service.call("PUT /v1/apps/refused", &app).problem(422));
    text(&problem["detail"]).into()
}

#[test]
fn the_first_rule_with_an_answer_decides() {
    let service = with_rules(json!([
        {"rule": "specified"},
        {"rule": "user", "create": true, "parent": {"rule": "primary_group"}},
        {"rule": "secondary_group"},
        {"rule": "default", "queue": "shared"},
    ]));
    for (number, (app, queue, rule)) in [
        (json!({"queue": "etl", "user": "ann", "groups": ["users"]}), "root.etl", "specified"),
        (
            json!({"queue": "gone", "user": "a.b", "groups": ["users"]}),
            "root.users.a_dot_b",
            "user",
        ),
        (json!({"queue": "default", "user": "bo", "groups": ["users"]}), "root.users.bo", "user"),
        (json!({"user": "ann", "groups": ["etl"]}), "root.etl", "secondary_group"),
        (json!({"user": "ann", "groups": ["staff", "etl"]}), "root.etl", "secondary_group"),
        (json!({"queue": "users.bo"}), "root.shared", "default"),
        (json!({}), "root.shared", "default"),
    ]
    .into_iter()
    .enumerate()
    {
        let placed = service.put(&format!("/v1/apps/app{number}"), app);
        assert_has(&placed, json!({"queue": queue, "placed_by": {"rule": rule}}));
    }
}

#[test]
fn an_app_that_no_rule_places_is_refused_with_the_cause() {
    let rejecting = with_rules(json!([{"rule": "specified"}, {"rule": "reject"}]));
    assert!(refusal(&rejecting, json!({"queue": "x"})).contains("placement rule 2 rejects"));

    let service = with_rules(json!([{"rule": "specified", "create": true}]));
    assert!(refusal(&service, json!({"user": "ann"})).contains("no placement rule has a queue"));
    assert!(refusal(&service, json!({"queue": "etl.x"})).contains("root.etl is a leaf"));
    assert!(refusal(&service, json!({"queue": "users"})).contains("root.users is a parent"));
    assert!(refusal(&service, json!({"queue": "a..b"})).contains("a part of the name is empty"));

    let plain = with_rules(json!([]));
    assert!(refusal(&plain, json!({})).contains("has no placement rules"));
    assert!(refusal(&plain, json!({"queue": "users.ann"})).contains("there is no queue"));
    assert_eq!(plain.put("/v1/apps/short", json!({"queue": "etl"}))["queue"], "root.etl");
}

#[test]
fn a_queue_made_on_demand_has_the_default_max_and_goes_with_its_last_container() {
    let mut service = with_rules(json!([{"rule": "specified", "create": true}]));
    let declared = queues(&service);
    service.heartbeat("n1", &[]);
    service.register("job", "users.team.ann");
    service.ask("job", 4, 1);
    let placed = service.place();
    assert_eq!(placed.len(), 2);

    service.restart();
    let made = json!([
        {"name": "root.users.team", "on_demand": true, "leaf": false, "policy": "drf"},
        {"name": "root.users.team.ann", "on_demand": true, "leaf": true, "policy": "fifo"},
    ]);
    assert_has(&json!(service.items("/v1/queues")[4..]), made);

    service.heartbeat("n1", &[container(&placed[0], "job", 1), container(&placed[1], "job", 1)]);
    service.delete("/v1/apps/job");
    assert_eq!(service.usage("root.users.team.ann"), 2);
    service.heartbeat("n1", &[]);
    assert_eq!(queues(&service), declared);
}

#[test]
fn a_new_configuration_neither_moves_an_app_nor_takes_its_queue() {
    let in_users = json!({"rule": "default", "queue": "users"});
    let service = with_rules(json!([{"rule": "user", "create": true, "parent": in_users}]));
    let app = service.put("/v1/apps/job", json!({"user": "ann"}));

    service.put("/v1/config", config(json!([{"rule": "reject"}])));
    assert_eq!(service.unlogged(|| service.put("/v1/apps/job", json!({"user": "ann"}))), app);

    let as_leaf = json!({"queues": {"root.users": {}}});
    let problem = service.call("PUT /v1/config", &as_leaf).problem(409);
    assert!(text(&problem["detail"]).contains("job (in root.users.ann"), "{problem}");

    service.put("/v1/config", json!({"queues": {"root.users.ann": {}}}));
    service.delete("/v1/apps/job");
    assert_eq!(queues(&service), json!(["root", "root.users", "root.users.ann"]));
}

#[test]
fn a_rule_that_makes_no_sense_is_refused_by_its_place() {
    let service = Service::manual();
    for (rule, field) in [
        (json!({"rule": "user", "queue": "a"}), "placement[1].queue"),
        (json!({"rule": "default", "queue": "a..b"}), "placement[1].queue"),
        (json!({"rule": "specified", "parent": {"rule": "user"}}), "placement[1].parent"),
        (json!({"rule": "user", "parent": {"rule": "reject"}}), "placement[1].parent"),
    ] {
        let config = json!({"placement": [{"rule": "specified"}, rule]});
        let problem = service.call("PUT /v1/config", &config).problem(422);
        assert!(text(&problem["detail"]).starts_with(field), "{problem}");
    }
}
