//! Requests that require labels, or avoid nodes.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{config, report, singles};
use crate::support::{Service, assert_has, list, pluck, text};

fn join(service: &Service, node: &str, model: &str, containers: &[Value]) {
    let mut report = report(containers);
    report["labels"] = json!({"gpu_model": model});
    service.post(&format!("/v1/nodes/{node}/heartbeat"), report);
}

/// A node named after each model, on which `greedy` holds so many GPUs.
fn cluster(held: u32) -> Service {
    let service = Service::manual();
    service.put("/v1/config", config());
    service.register("greedy", "root.a");
    service.register("picky", "root.b");
    for model in ["t4", "a100", "h100"] {
        join(&service, model, model, &singles(&format!("{model}-"), "greedy", held));
    }
    service
}

fn ask(service: &Service, count: u32, locality: Value) {
    let request = json!({"resources": {"gpu": 4}, "count": count, "locality": locality});
    service.put("/v1/apps/picky/requests/main", request);
}

#[test]
fn a_request_is_placed_on_any_of_its_values_and_follows_a_change_of_label() {
    let mut service = cluster(0);
    ask(&service, 3, json!({"labels": {"gpu_model": ["a100", "h100"]}}));
    assert_eq!(pluck(list(&service.plan()["placements"]), "/node"), json!(["a100", "h100"]));
    service.restart();
    assert_eq!(service.get("/v1/nodes/t4")["labels"], json!({"gpu_model": "t4"}));
    assert!(service.place().is_empty());
    join(&service, "t4", "a100", &[]);
    assert_has(&service.plan()["placements"], json!([{"node": "t4"}]));
}

#[test]
fn victims_are_taken_only_where_the_request_may_run() {
    for (locality, node) in [
        (json!({}), "t4"),
        (json!({"labels": {"gpu_model": ["h100"]}}), "h100"),
        (json!({"avoid": ["t4"]}), "a100"),
        (json!({"labels": {"gpu_model": ["a100", "h100"]}, "avoid": ["a100"]}), "h100"),
    ] {
        let service = cluster(4);
        ask(&service, 1, locality);
        assert_eq!(pluck(list(&service.plan()["preemptions"]), "/node"), json!(vec![node; 4]));
    }
}

#[test]
fn a_label_that_no_node_has_is_no_node_and_kills_nothing() {
    let service = cluster(4);
    ask(&service, 1, json!({"labels": {"gpu_model": ["b200"]}}));
    assert_has(&service.plan(), json!({"placements": [], "preemptions": [], "blocked": []}));
    let wait = service.wait_of("picky");
    assert_eq!(wait["reason"], "no_node");
    assert!(text(&wait["text"]).contains("needs the label gpu_model=b200, which none"), "{wait}");
}

#[test]
fn bad_labels_are_refused() {
    let service = cluster(0);
    let too_many: Value = (0..65).map(|number| (format!("l{number}"), "v")).collect();
    service.unlogged(|| {
        for labels in [json!({"gpu_model": []}), json!({"gpu_model": "a100"})] {
            let body = json!({"resources": {"gpu": 1}, "count": 1, "locality": {"labels": labels}});
            let problem = service.call("PUT /v1/apps/picky/requests/main", &body).problem(422);
            assert!(text(&problem["field"]).starts_with("locality"), "{problem}");
        }
        for labels in [too_many, json!({"gpu_model": 7}), json!({"gpu_model": ""})] {
            let body = json!({"capacity": {"gpu": 4}, "containers": [], "labels": labels});
            let problem = service.call("POST /v1/nodes/t4/heartbeat", &body).problem(422);
            assert!(text(&problem["field"]).starts_with("labels"), "{problem}");
        }
    });
}
