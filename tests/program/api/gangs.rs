//! Gangs: what is refused, what their nodes are told, and how they are shown.

use serde_json::{Value, json};

use crate::support::fixtures::bodies::{
    HEARTBEAT, INVALID, REQUEST, SUBMIT, assert_names, assert_refused, with,
};
use crate::support::fixtures::clusters::{config, container, idle, report, singles};
use crate::support::{
    Service, assert_has, assert_says, client_command, list, output, pluck, text, time,
};

fn part(min_count: u32, count: u32, gpus: u32) -> Value {
    json!({"resources": {"gpu": gpus}, "count": count, "min_count": min_count})
}

fn submit(service: &Service, queue: &str, requests: Value) -> Value {
    service.post("/v1/apps", json!({"id": "job", "app": {"queue": queue}, "requests": requests}))
}

/// The start orders of a node of 4 GPUs in the rack `r1`, whose address is `NODE.lab`.
fn starts(service: &Service, node: &str) -> Vec<Value> {
    let mut report = report(&[]);
    (report["address"], report["rack"]) = (json!(format!("{node}.lab")), json!("r1"));
    list(&service.post(&format!("/v1/nodes/{node}/heartbeat"), report)["start"]).to_vec()
}

#[test]
fn a_gang_that_cannot_be_is_refused_with_the_field() {
    assert_refused(
        REQUEST,
        &[
            ("min_count", json!(2), "min_count", "more than its count of 1"),
            ("min_count", json!(-1), "min_count", "invalid value"),
            ("locality", json!({"same": "rack"}), "locality.same", "needs a min_count"),
        ],
    );
    let many: Value = (0..65).map(|number| (format!("r{number}"), part(1, 1, 1))).collect();
    let in_two = json!({"a": part(4_000, 4_000, 1), "b": part(97, 97, 1)});
    assert_refused(
        SUBMIT,
        &[
            ("requests", json!({"r": part(3, 2, 1)}), "requests.r.min_count", "count of 2"),
            ("requests", in_two, "min_count", "4097 members; the limit is 4096"),
            ("requests", many, "min_count", "65 requests; the limit is 64"),
        ],
    );
    assert_refused(HEARTBEAT, &[("address", json!("n1; reboot"), "address", "not a host name")]);
}

#[test]
fn a_gang_may_be_resized_only_until_it_runs() {
    let service = idle();
    service.call(REQUEST, &part(4_096, 4_096, 1)).ok();
    let other = "PUT /v1/apps/etl/requests/other";
    let problem = service.unlogged(|| service.call(other, &part(1, 1, 1)).problem(INVALID));
    assert_names(&problem, "min_count", "4097 members");
    service.call(REQUEST, &part(2, 2, 1)).ok();
    assert_eq!(service.place().len(), 2);

    service.unlogged(|| {
        for (call, body) in
            [(REQUEST, part(3, 3, 1)), (REQUEST, part(0, 2, 1)), (other, part(1, 1, 1))]
        {
            assert_names(&service.call(call, &body).problem(409), "min_count", "is running");
        }
    });
    assert_has(&service.call(REQUEST, &part(2, 3, 1)).ok(), json!({"min_count": 2, "pending": 1}));
}

#[test]
fn members_are_ranked_by_request_and_no_change_of_a_count_moves_an_elastic_rank() {
    let service = idle();
    let nodes = ["n1", "n2"];
    for node in nodes {
        starts(&service, node);
    }
    let mut chief = part(1, 1, 1);
    chief["master"] = json!(true);
    let alone = part(0, 1, 1);
    submit(
        &service,
        "root.b",
        json!({"a": part(2, 3, 1), "gone": part(2, 2, 1), "x": alone, "z": chief}),
    );
    service.delete("/v1/apps/job/requests/gone");
    let ranks = || {
        service.plan();
        let mut orders = nodes.map(|node| starts(&service, node)).concat();
        orders.sort_by_key(|order| order["gang"]["rank"].as_u64());
        let peers = &orders[1]["gang"]["peers"];
        for order in &orders[1..] {
            let (rank, gang) = (order["gang"]["rank"].as_u64().unwrap(), &order["gang"]);
            assert_has(gang, json!({"world_size": 3, "master_addr": peers[0], "peers": peers}));
            let container = service.get(&format!("/v1/containers/{}", text(&order["id"])));
            assert_eq!(container["rank"], rank);
            let own = format!("{}.lab", text(&container["node"]));
            assert!(rank >= 3 || peers[rank as usize] == own, "{order}");
        }
        let line =
            |it: &Value| format!("{}{} {}", text(&it["request"]), it["index"], it["gang"]["rank"]);
        orders.iter().map(line).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(ranks(), "x0 null, z0 0, a0 1, a1 2, a2 4");
    chief["count"] = json!(2);
    service.put("/v1/apps/job/requests/z", chief);
    service.put("/v1/apps/job/requests/a", part(2, 4, 1));
    assert_eq!(ranks(), "x0 null, z0 0, a0 1, a1 2, z1 3, a2 4, a3 6");
}

#[test]
fn an_app_shows_its_gang_and_its_request_as_it_was_sent() {
    let service = idle();
    starts(&service, "n1");
    let mut request = part(2, 2, 1);
    request["locality"] = json!({"same": "rack"});
    let pending = json!({"state": "pending", "members": 2, "master_port": null, "domain": null});
    assert_has(&submit(&service, "root.b", json!({"r": request}))["gang"], pending);

    let members = service.place();
    let port = &starts(&service, "n1")[0]["gang"]["master_port"];
    let gang =
        json!({"state": "running", "master_addr": "n1.lab", "master_port": port, "domain": "r1"});
    let sent =
        json!({"min_count": 2, "locality": {"same": "rack", "racks": [], "relax_to": "any"}});
    assert_has(&service.get("/v1/apps/job"), json!({"gang": gang, "requests": [sent]}));

    assert_eq!(service.exited("n1", &members[0], 1)["start"], json!([]));
    assert_eq!(service.get("/v1/apps/job")["gang"]["state"], "stopping");
}

#[test]
fn peers_count_towards_the_size_of_a_reply() {
    let service = idle();
    let address = [&*"x".repeat(62); 4].join(".");
    let mut report = with(HEARTBEAT, "address", json!(address));
    report["capacity"] = json!({"gpu": 200});
    service.call(HEARTBEAT, &report).ok();
    submit(&service, "root.b", json!({"r": part(200, 200, 1)}));
    service.plan();
    let mut started = Vec::new();
    for expected in [83, 83, 34] {
        let orders = service.call(HEARTBEAT, &report).ok();
        assert_eq!(list(&orders["start"]).len(), expected);
        started.extend(list(&orders["start"]).iter().map(|order| json!({"id": order["id"]})));
        report["containers"] = json!(started);
    }
}

#[test]
fn a_gangs_claim_is_shown_with_all_of_its_nodes() {
    let (service, mut config) = (idle(), config());
    config["queues"]["root.b"]["min"] = json!({"gpu": 8});
    service.put("/v1/config", config);
    let hogs = singles("hog", "etl", 4);
    service.heartbeat("n2", &hogs);
    submit(&service, "root.b", json!({"r": part(4, 4, 2)}));
    let says =
        |args, phrases| assert_says(&output(&mut client_command(&service.url, args)), phrases);
    says("plan", &["1 gang would claim room claim 4 members of job on n1 and n2"]);

    service.plan();
    let claim = json!({"node": "n1", "nodes": ["n1", "n2"], "members": 4, "resources": {"gpu": 8}});
    assert_has(&json!(service.items("/v1/claims")), json!([claim]));
    assert_eq!(pluck(&service.items("/v1/nodes"), "/claimed"), json!([2, 2]));
    assert_eq!(service.heartbeat("n2", &hogs)["warn"][0]["cause"], "preempted");
    says("apps", &["4 claimed"]);
    says("nodes", &["claimed for 2 units"]);
}

#[test]
fn a_gangs_reservation_is_shown_on_each_node_with_its_start_time_once_that_is_known() {
    let (service, mut config) = (idle(), config());
    config["reserve_after"] = json!("0s");
    config["queues"]["root.a"] = json!({"preemptable": false, "default_time_limit": "5m"});
    service.put("/v1/config", config);
    service.heartbeat("n2", &[container("endless", "etl", 4)]);
    service.ask("etl", 1, 4);
    let limited = service.place().remove(0);
    submit(&service, "root.b", json!({"r": part(2, 2, 4)}));
    service.plan();
    service.plan();
    let reservations = service.items("/v1/reservations");
    let whole = json!({"members": 2, "resources": {"gpu": 8}, "starts_at": null});
    assert_has(&json!(reservations), json!([whole]));
    assert_eq!(list(&reservations[0]["nodes"]).len(), 2);
    assert!(reservations[0]["lapses_at"].is_string());

    service.heartbeat("n2", &[]);
    let limit_at = time(&service.get(&format!("/v1/containers/{limited}"))["limit_at"]);
    let nodes = service.items("/v1/nodes");
    assert_eq!(pluck(&nodes, "/reserved_for/node"), json!(["n1", "n2"]));
    for reserved in list(&pluck(&nodes, "/reserved_for")) {
        assert_has(reserved, json!({"app": "job", "nodes": null, "lapses_at": null}));
        assert_eq!(time(&reserved["starts_at"]).duration_since(limit_at).as_secs(), 15);
    }
    let said = |args| output(&mut client_command(&service.url, args));
    assert_eq!(said("nodes").matches("reserved for job (a gang of 2) to start by 2").count(), 2);
    assert_says(&said("apps"), &["2 reserved"]);
}
