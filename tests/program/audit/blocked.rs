//! What plans and histories say of requests that were logged as a class.

use serde_json::{Map, Value, json};

use crate::support::fixtures::clusters::{self, greedy};
use crate::support::{Service, assert_has, evenhand, failure, list, output, pluck, sql, text};

/// The protected leaf `root.a` fills the only node, so whatever `root.b` asks for is blocked.
fn full_cluster() -> Service {
    let service = Service::manual();
    let mut config = clusters::config();
    config["queues"]["root.a"]["preemptable"] = json!(false);
    service.put("/v1/config", config);
    service.register("greedy", "root.a");
    service.heartbeat("n1", &greedy());
    service
}

fn submit(service: &Service, app: &str, requests: usize) {
    let request = |n| (format!("r{n:04}"), json!({"resources": {"gpu": 2}, "count": 1}));
    let requests: Map<_, _> = (0..requests).map(request).collect();
    service.post("/v1/apps", json!({"id": app, "app": {"queue": "root.b"}, "requests": requests}));
}

fn rows(service: &Service, table: &str) -> String {
    sql(&service.database, &format!("SELECT count(*) FROM {table}")).remove(0)
}

/// The steps of an app's history that are about being blocked, read a step at a time both ways.
fn waits(service: &Service, app: &str) -> Vec<Value> {
    let path = format!("/v1/apps/{app}/history");
    let mut steps = service.items(&path);
    assert_eq!(service.items(&format!("{path}?limit=1")), steps);
    assert!(service.items(&format!("{path}?limit=1&order=desc")).iter().rev().eq(&steps));
    steps.retain(|step| text(&step["type"]).contains("block"));
    steps
}

const PROTECTED: &str =
    "starved and had to wait, because the containers that could make room were protected.";

#[test]
fn a_stored_plan_reads_as_it_was_made_however_its_requests_were_logged() {
    let mut service = full_cluster();
    let mut plans = Vec::new();
    for (app, requests) in [("single", 1), ("small", 100), ("large", 101)] {
        submit(&service, app, requests);
        plans.push(service.plan());
        service.delete(&format!("/v1/apps/{app}/requests/r0000"));
        plans.push(service.plan());
    }
    for app in ["large", "small"] {
        service.delete(&format!("/v1/apps/{app}"));
        plans.push(service.plan());
    }
    assert_eq!(pluck(&plans, "/blocked_count"), json!([1, 0, 100, 99, 200, 199, 99, 0]));
    assert!(plans.iter().all(|plan| plan["blocked_count"] == list(&plan["blocked"]).len()));

    service.restart();
    assert_eq!(service.items("/v1/plans"), plans);
    assert!(service.items("/v1/plans?order=desc").iter().rev().eq(&plans));
    for plan in &plans {
        let path = format!("/v1/plans/{}", text(&plan["id"]));
        assert_eq!(service.get(&path), *plan);
        assert_eq!(service.items(&format!("{path}/blocked")), list(&plan["blocked"]));
    }
    service.assert_verifies();

    // A plan whose requests all have rows is read without replaying the log.
    sql(&service.database, "UPDATE events SET data = '' WHERE seq = 2");
    assert_eq!(service.get("/v1/plans?limit=4")["items"], json!(plans[..4]));
}

#[test]
fn a_large_backlog_is_cut_in_a_plan_and_whole_in_its_own_list() {
    let service = full_cluster();
    submit(&service, "big", 1_100);
    let dry_run = service.post("/v1/plans", json!({"dry_run": true}));
    let printed = output(evenhand().args(["plan", "--url", &service.url]));
    assert!(printed.contains("1100 starved requests") && printed.contains("and 100 more"));
    let plan = service.plan();
    assert_eq!((list(&plan["blocked"]).len(), &plan["blocked_count"]), (1_000, &json!(1_100)));
    assert_eq!(dry_run["blocked"], plan["blocked"]);
    assert_eq!([rows(&service, "blocks"), rows(&service, "class_members")], ["0", "0"]);

    for number in 0..59 {
        service.delete(&format!("/v1/apps/big/requests/r{number:04}"));
        service.plan();
    }
    let page = service.get("/v1/plans");
    assert!(list(&page["items"]).len() < 60 && page.to_string().len() < 5 << 20);
    assert_eq!(page["items"][0], plan);
    let counts = pluck(&service.items("/v1/plans"), "/blocked_count");
    assert_eq!(counts, json!((1_041..=1_100).rev().collect::<Vec<_>>()));

    let path = format!("/v1/plans/{}/blocked?limit=400", text(&plan["id"]));
    let all = service.items(&path);
    assert_eq!((all.len(), &all[..1_000]), (1_100, list(&plan["blocked"])));
    assert!(service.items(&format!("{path}&order=desc")).iter().rev().eq(&all));
    let bad_cursor = service.call(&format!("GET {path}&cursor=00"), &Value::Null);
    assert_eq!(bad_cursor.problem(422)["field"], "cursor");
    let unlogged = format!("GET /v1/plans/{}/blocked", text(&dry_run["id"]));
    service.call(&unlogged, &Value::Null).problem(404);
}

#[test]
fn a_history_names_the_apps_own_requests_in_a_small_class() {
    let service = full_cluster();
    submit(&service, "one", 1);
    submit(&service, "four", 4);
    service.plan();
    service.delete("/v1/apps/four");
    service.plan();
    assert_has(&service.logged("blocking_changed"), json!([{"count": 5}, {"count": 4}]));

    let blocked = json!({"request": "r0000", "text": format!("Request r0000 was {PROTECTED}")});
    assert_has(&json!(waits(&service, "one")), json!([blocked]));
    let were = "Requests r0000, r0001, r0002 and r0003 were";
    let texts = json!([format!("{were} {PROTECTED}"), format!("{were} no longer blocked.")]);
    assert_eq!(pluck(&waits(&service, "four"), "/text"), texts);

    sql(&service.database, "UPDATE class_members SET reason = 'patience' WHERE app = 'one'");
    let verdict = failure(evenhand().args(["verify", "--database", &service.database]));
    assert!(verdict.contains("class_members"), "{verdict}");
}

#[test]
fn a_history_counts_a_large_class_that_the_app_may_have_been_in() {
    let service = full_cluster();
    submit(&service, "before", 0);
    submit(&service, "one", 1);
    submit(&service, "many", 101);
    submit(&service, "after", 0);
    service.plan();
    service.delete("/v1/apps/many");
    service.plan();

    let in_leaf = format!("In its queue root.b, 102 requests were {PROTECTED}");
    assert_eq!(pluck(&waits(&service, "one"), "/text"), json!([in_leaf]));
    let own = "Of its requests, 101 were no longer blocked.";
    assert_eq!(pluck(&waits(&service, "many"), "/text"), json!([in_leaf, own]));
    for app in ["greedy", "before", "after"] {
        assert!(waits(&service, app).is_empty(), "{app}");
    }
    service.assert_verifies();
}
