//! Queries that replay the log: past states, the alternatives to a victim, and dry runs.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{config, container, contended, greedy};
use crate::support::{Service, assert_has, list, pluck, text};

const REWINDABLE: [&str; 7] = [
    "/v1/queues",
    "/v1/apps",
    "/v1/apps/greedy",
    "/v1/apps/starving/explain",
    "/v1/nodes",
    "/v1/nodes/n1",
    "/v1/config",
];

fn read_all(service: &Service, query: &str) -> Vec<String> {
    let read = |path| service.get(&format!("{path}{query}")).to_string();
    // How long a node has been silent is known only of the present.
    REWINDABLE.map(read).map(|it| it.replace(r#""silent_for":"0s""#, r#""silent_for":null"#)).into()
}

#[test]
fn a_past_moment_reads_as_it_did_then() {
    let mut service = contended();
    service.plan();
    let (then, seq, time) = (read_all(&service, ""), service.events().len(), service.advance("0s"));

    service.advance("1m");
    service.delete("/v1/apps/greedy");
    service.delete("/v1/apps/starving");
    service.delete("/v1/nodes/n1");
    service.put("/v1/config", json!({}));
    service.register("later", "root.default");
    service.delete("/v1/apps/later");
    service.restart();

    service.unlogged(|| {
        assert_eq!(read_all(&service, &format!("?at={seq}")), then);
        assert_eq!(read_all(&service, &format!("?at={time}")), then);
    });
    service.send(&format!("GET /v1/apps/later?at={seq}"), &[], "").problem(404);
    assert_eq!(pluck(&service.items("/v1/queues?at=0"), "/name"), json!(["root", "root.default"]));
}

#[test]
fn a_moment_that_is_not_in_the_log_is_refused() {
    let service = contended();
    for at in ["999", "-1", "yesterday", "9000-01-01T00:00:00Z"] {
        assert_eq!(
            service.send(&format!("GET /v1/queues?at={at}"), &[], "").problem(422)["field"],
            "at"
        );
    }
}

#[test]
fn the_alternatives_give_the_next_best_choice_and_what_was_ruled_out() {
    let service = Service::manual();
    let mut config = config();
    config["queues"]["root.b"]["weight"] = json!(4);
    config["queues"]["root.safe"] = json!({"preemptable": false});
    service.put("/v1/config", config);
    for (app, queue) in [("greedy", "root.a"), ("starving", "root.b"), ("safe", "root.safe")] {
        service.register(app, queue);
    }
    service.heartbeat("n2", &[container("old", "greedy", 2), container("s1", "safe", 2)]);
    service.advance("20s");
    service.heartbeat("n1", &[container("young", "greedy", 2), container("s2", "safe", 2)]);
    service.heartbeat("n3", &[container("s3", "safe", 4)]);
    service.post("/v1/nodes/tiny/heartbeat", json!({"capacity": {"vcores": 1}, "containers": []}));
    service.advance("10s");
    service.ask("starving", 1, 2);
    let record = service.plan()["preemptions"][0].clone();
    service.delete("/v1/apps/greedy");

    let alternatives =
        service.get(&format!("/v1/preemptions/{}/alternatives", text(&record["id"])));
    assert_eq!(record["victim"]["container"], "young");
    assert_eq!(pluck(list(&alternatives["next_best"]["victims"]), "/container"), json!(["old"]));
    assert_has(
        &alternatives,
        json!({
            "nodes": {"unschedulable": 0, "locality": 0, "too_small": 1, "not_enough": 1, "possible": 2},
            "containers": {"unavailable": 0, "no_cause": 0, "protected": 3, "floor": 0, "eligible": 2},
        }),
    );
    assert!(
        text(&alternatives["text"]).ends_with("on n2, which loses 3 times as much work."),
        "{alternatives}"
    );
}

fn what_if(service: &Service, mut changes: Value) -> Value {
    changes["dry_run"] = json!(true);
    service.unlogged(|| service.post("/v1/plans", changes))
}

fn victims(plan: &Value) -> usize {
    list(&plan["preemptions"]).len()
}

#[test]
fn a_dry_run_shows_what_another_weight_would_do() {
    let service = contended();
    let mut other = config();
    other["queues"]["root.a"]["weight"] = json!(3);
    let plan = what_if(&service, json!({"config": other}));
    let a = &plan["shares"][1];
    assert_eq!((victims(&plan), &a["queue"]), (0, &json!("root.a")));
    assert_eq!(
        (&a["before"]["fair_share"]["gpu"], &a["after"]["fair_share"]["gpu"]),
        (&json!(2.0), &json!(3.0))
    );

    let plan = what_if(&service, json!({}));
    assert_eq!((victims(&plan), &plan["shares"][1]["after"]["settled"]["gpu"]), (1, &json!(2)));
}

#[test]
fn a_dry_run_can_add_demand_and_time_to_any_moment() {
    let service = Service::manual();
    let mut patient = config();
    patient["queues"]["root"]["fair_share_timeout"] = json!("1h");
    service.put("/v1/config", patient);
    service.register("greedy", "root.a");
    service.heartbeat("n1", &greedy());
    let full = service.events().len();
    service.heartbeat("n1", &[]);

    let requests = json!([{"queue": "root.b", "resources": {"gpu": 2}, "count": 1}]);
    let now = what_if(&service, json!({"requests": requests}));
    assert_eq!(pluck(list(&now["placements"]), "/app"), json!(["what-if-1"]));
    for (advance, expected) in [("59m", 0), ("1h", 1)] {
        let plan = what_if(&service, json!({"requests": requests, "at": full, "advance": advance}));
        assert_eq!(victims(&plan), expected, "after {advance}");
    }
}

#[test]
fn a_supposition_that_cannot_be_names_its_field() {
    let service = contended();
    let request = json!({"app": "nobody", "resources": {"gpu": 1}, "count": 1});
    for (order, status, field) in [
        (json!({"advance": "1m"}), 422, "dry_run"),
        (json!({"dry_run": true, "config": {}}), 409, "config.queues"),
        (json!({"dry_run": true, "requests": [request]}), 422, "requests[0].queue"),
        (json!({"dry_run": true, "at": true}), 422, "at"),
    ] {
        assert_eq!(
            service.unlogged(|| service.call("POST /v1/plans", &order)).problem(status)["field"],
            field
        );
    }
}

#[test]
fn a_dry_run_refuses_the_id_of_an_app_that_had_finished_by_then() {
    let service = contended();
    let before = service.events().len();
    service.register("brief", "root.b");
    service.delete("/v1/apps/brief");

    let request = json!({"app": "brief", "queue": "root.b", "resources": {"gpu": 1}, "count": 1});
    let mut order = json!({"dry_run": true, "requests": [request]});
    assert_eq!(service.call("POST /v1/plans", &order).problem(409)["field"], "requests[0].app");
    order["at"] = json!(before);
    service.post("/v1/plans", order);
}
