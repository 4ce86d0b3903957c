//! `PUT /v1/apps/{app}/resource-requests`.

use serde_json::{Value, json};

use crate::support::fixtures::clusters;
use crate::support::tokens::{TokenFile, call};
use crate::support::{Service, assert_has, list, pluck, text};

const PATH: &str = "/v1/apps/etl/resource-requests";
/// A host, another on its rack, and one on another rack.
const NODES: [(&str, &str); 3] = [("h1:8041", "/r1"), ("h2:8041", "/r1"), ("h3:8041", "/r2")];

fn row(name: &str, count: i64, relax: bool) -> Value {
    json!({"priority": 1, "resourceName": name, "capability": {"memory": 1024, "vCores": 1},
        "numContainers": count, "relaxLocality": relax})
}

fn with(mut row: Value, field: &str, value: Value) -> Value {
    row[field] = value;
    row
}

/// Nodes of four units each. Those with an owner are full of that app's containers.
fn cluster(owners: [Option<&str>; 3]) -> Service {
    let service = Service::manual();
    let mut config = clusters::config();
    config["queues"]["root.safe"] = json!({"preemptable": false, "weight": 0});
    config["queues"]["root.a"] = json!({"weight": 0.01});
    service.put("/v1/config", config);
    for (app, queue) in [("hog", "root.a"), ("etl", "root.b"), ("safe", "root.safe")] {
        service.register(app, queue);
    }
    for ((node, rack), owner) in NODES.into_iter().zip(owners) {
        let size = json!({"memory_mb": 1024, "vcores": 1});
        let container =
            |n| Some(json!({"id": format!("{node}-{n}"), "app": owner?, "resources": size}));
        let containers: Vec<_> = (0..4).filter_map(container).collect();
        let capacity = json!({"memory_mb": 4096, "vcores": 4});
        let report = json!({"rack": rack, "capacity": capacity, "containers": containers});
        service.post(&format!("/v1/nodes/{node}/heartbeat"), report);
    }
    service
}

fn placed(service: &Service) -> Value {
    pluck(list(&service.plan()["placements"]), "/node")
}

/// Of the three nodes, only one is of use at a time, as `usable` leaves it.
fn check_eight_combinations(usable: Option<&str>, decisions: &str) {
    for (distance, (node, _)) in NODES.into_iter().enumerate() {
        let service =
            cluster([0, 1, 2].map(|it| if it == distance { usable } else { Some("safe") }));
        for flags in 0..8 {
            let [host, rack, any] = [1, 2, 4].map(|bit| flags & bit != 0);
            service.put(PATH, json!([row("h1", 1, host), row("/r1", 1, rack), row("*", 1, any)]));
            let plan = service.post("/v1/plans", json!({"dry_run": true}));
            let wanted =
                if [true, rack, rack && any][distance] { json!([node]) } else { json!([]) };
            let found = pluck(list(&plan[decisions]), "/node");
            assert_eq!(found, wanted, "host {host}, rack {rack}, any {any}");
        }
    }
}

#[test]
fn placement_relaxes_to_the_levels_that_have_the_flag() {
    check_eight_combinations(None, "placements");
}

#[test]
fn preemption_relaxes_to_the_levels_that_have_the_flag() {
    check_eight_combinations(Some("hog"), "preemptions");
}

#[test]
fn rows_overlap_and_their_count_is_what_is_outstanding() {
    let service = cluster([None; 3]);
    let rows = |count| json!(["h2", "h3", "/r1", "/r2", "*"].map(|name| row(name, count, true)));
    assert_has(&service.put(PATH, rows(2))["requests"], json!([{"count": 2, "pending": 2}]));
    service.unlogged(|| service.put(PATH, json!({"resourceRequests": rows(2)})));
    assert_eq!(placed(&service), json!(["h2:8041", "h2:8041"]));

    assert_has(&service.put(PATH, rows(1))["requests"], json!([{"count": 3, "pending": 1}]));
    assert_eq!(service.put(PATH, rows(0))["requests"], json!([]));
    service.unlogged(|| service.put(PATH, rows(0)));
    assert_eq!(placed(&service), json!([]));
    assert_has(&service.put(PATH, rows(1))["requests"], json!([{"count": 3, "pending": 1}]));
}

#[test]
fn a_put_replaces_the_rows_and_leaves_other_requests_alone() {
    let service = cluster([None; 3]);
    service.put("/v1/apps/etl/requests/own", json!({"resources": {"gpu": 1}, "count": 1}));
    let other = with(row("*", 5, true), "allocationRequestId", json!(7));
    let both = service.put(PATH, json!([row("h1", 1, true), row("*", 1, false), other]));
    assert_eq!(pluck(list(&both["requests"]), "/pending"), json!([1, 5]));

    service.put(PATH, json!([row("h3", 1, true), row("*", 1, false)]));
    assert_eq!(placed(&service), json!(["h3:8041"]));
    let waiting = service.get("/v1/apps/etl/explain");
    assert_eq!(pluck(list(&waiting["requests"]), "/request"), json!(["own"]));
}

#[test]
fn a_strict_ask_keeps_to_its_hosts_counts_and_to_its_open_racks() {
    let service = cluster([None; 3]);
    let closed = row("/r1", 3, false);
    service.put(PATH, json!([row("h1", 1, true), row("h2", 2, true), closed, row("*", 9, false)]));
    let mut nodes = list(&placed(&service)).to_vec();
    nodes.sort_by_key(Value::to_string);
    assert_eq!(nodes, ["h1:8041", "h2:8041", "h2:8041"]);

    let mixed = json!([row("h1", 1, true), closed, row("/r2", 1, true), row("*", 1, false)]);
    let locality = json!({"nodes": ["h1:8041", "h3:8041"], "relax_to": "node"});
    assert_has(
        &service.put(PATH, mixed)["requests"],
        json!([{"pending": 1, "locality": locality}]),
    );
    service.put(PATH, json!([row("/r2", 1, true), row("*", 4, false)]));
    assert_eq!(placed(&service), json!(["h3:8041"]));
}

#[test]
fn the_lower_priority_number_is_served_first() {
    let service = cluster([None, Some("safe"), Some("safe")]);
    let at = |priority: i32| with(row("*", 4, true), "priority", json!(priority));
    service.put(PATH, json!([at(20)]));
    service.put(PATH, json!([at(20), at(5)]));
    let plan = service.plan();
    assert_eq!(list(&plan["placements"]).len(), 4);
    assert!(list(&plan["placements"]).iter().all(|it| text(&it["request"]).starts_with("yarn:5:")));
}

#[test]
fn every_spelling_of_a_row_is_the_same_ask() {
    let service = cluster([None; 3]);
    service.put(PATH, json!([row("*", 2, true)]));
    let information = |name, value| json!({"name": name, "value": value, "units": ""});
    let typed =
        [information("memory-mb", 1024), information("vcores", 1), information("yarn.io/gpu", 0)];
    for same in [
        json!({"priority": {"priority": 1}, "resourceName": "*", "numContainers": 2,
            "capability": {"memory": 1024, "virtualCores": 1}, "nodeLabelExpression": ""}),
        json!({"priority": "1", "allocationRequestId": "0", "resourceName": "*", "numContainers": "2",
            "capability": {"memory": "1024", "vCores": "1"}, "relaxLocality": "true"}),
        json!({"priority": 1, "allocation_request_id": 0, "resource_name": "*", "num_containers": 2,
            "capability": {"memory_mb": 1024, "vcores": 1}, "relax_locality": true}),
        json!({"priority": 1, "resourceName": "*", "numContainers": 2, "enforceExecutionType": false,
            "capability": {"resourceInformations": {"resourceInformation": typed}},
            "executionTypeRequest": {"executionType": "GUARANTEED"}}),
    ] {
        service.unlogged(|| service.put(PATH, json!({"resource_requests": [same]})));
    }
}

#[test]
fn a_bad_row_is_named_and_nothing_of_its_body_is_applied() {
    let service = cluster([None; 3]);
    let good = with(row("*", 1, true), "priority", json!(0));
    let bad = |field, value| with(row("*", 1, true), field, value);
    let opportunistic = json!({"executionType": "OPPORTUNISTIC"});
    for (row, words) in [
        (row("*", -1, true), "[1].numContainers"),
        (row("*", 1_000_001, true), "[1].numContainers"),
        (bad("numContainers", json!("many")), "[1].numContainers"),
        (bad("priority", json!(1_i64 << 40)), "[1].priority"),
        (bad("relaxLocality", json!(1)), "[1].relaxLocality"),
        (bad("resourceName", Value::Null), "[1].resourceName"),
        (bad("relaxLocalty", json!(false)), "[1].relaxLocalty"),
        (bad("capability", json!({})), "[1].capability"),
        (bad("capability", json!({"memory": 1, "vCores": -1})), "[1].capability"),
        (bad("capability", json!({"memory": 1, "gpu": 1})), "[1].capability.gpu"),
        (bad("nodeLabelExpression", json!("ssd")), "[1].nodeLabelExpression"),
        (bad("executionTypeRequest", opportunistic), "[1].executionTypeRequest"),
        (good.clone(), "given twice"),
        (row("h1", 1, true), "has no * row"),
        (row("*", 1, false), "can run nowhere"),
    ] {
        let reply = service.unlogged(|| service.call(&format!("PUT {PATH}"), &json!([good, row])));
        assert!(text(&reply.problem(422)["detail"]).contains(words), "{words}: {}", reply.text);
    }

    // This one is refused only after the ask before it has been made.
    let mut rows = vec![good, row("*", 1, false)];
    rows.extend((0..1001).map(|n| row(&format!("host-{n}"), 1, true)));
    service.unlogged(|| service.call(&format!("PUT {PATH}"), &json!(rows)).problem(422));
}

#[test]
fn an_app_finishes_when_done_only_once_no_row_is_left() {
    let service = Service::manual();
    let put = |rows| service.call(&format!("PUT {PATH}"), &rows);
    put(json!([])).problem(404);
    service.put("/v1/apps/etl", json!({"queue": "root.default", "finish_when_done": true}));
    put(json!([row("h1", 1, true), row("*", 1, true)])).ok();
    put(json!([row("h2", 1, true), row("*", 1, true)])).ok();
    assert_eq!(service.items("/v1/apps").len(), 1);
    for _ in 0..2 {
        assert_eq!(put(json!([row("*", 0, true)])).ok(), json!({"requests": []}));
    }
    put(json!([row("*", 1, true)])).problem(409);
}

#[test]
fn a_client_asks_for_its_own_apps_only() {
    let file = TokenFile::new();
    let own = file.run("--name own --role client --queue root.default");
    let other = file.run("--name other --role client --queue root.other");
    let service = file.serve();
    call(&service, &own, "PUT /v1/apps/etl", json!({"queue": "root.default"})).ok();
    call(&service, &other, &format!("PUT {PATH}"), json!([row("*", 1, true)])).problem(404);
    call(&service, &own, &format!("PUT {PATH}"), json!([row("*", 1, true)])).ok();
}
