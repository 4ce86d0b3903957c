//! Large replies are cut with a count, and their pages have everything.

use serde_json::{Map, Value, json};

use crate::support::fixtures::clusters::{config, contended, singles};
use crate::support::{Service, assert_says, client_command, json_output, list, output, pluck};

const MIB: usize = 1 << 20;
const CONTAINERS: usize = 4_000;
/// With their payloads, this many requests are more than a page.
const REQUESTS: usize = 80;

fn request_ids(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("r{number}")).collect()
}

/// The app `large`, whose requests and containers are both cut.
fn large_app() -> Service {
    let service = Service::manual();
    service.put("/v1/config", config());
    service.register("large", "root.a");
    let containers = singles("c", "large", CONTAINERS as u32);
    let report = json!({"capacity": {"gpu": CONTAINERS}, "containers": containers});
    service.post("/v1/nodes/n1/heartbeat", report);
    let request = json!({"resources": {"gpu": 1}, "count": 2, "payload": "x".repeat(60_000)});
    for id in request_ids(REQUESTS) {
        service.put(&format!("/v1/apps/large/requests/{id}"), request.clone());
    }
    service
}

#[test]
fn a_large_app_is_cut_in_every_reply_and_its_pages_have_the_rest() {
    let service = large_app();
    let app = service.get("/v1/apps/large");
    assert!(app.to_string().len() < 3 * MIB);
    assert_eq!(service.get("/v1/apps?limit=1")["items"][0], app);
    assert_eq!(service.put("/v1/apps/large", json!({"queue": "root.a"})), app);

    for (field, total) in [("requests", REQUESTS), ("containers", CONTAINERS)] {
        let all = service.items(&format!("/v1/apps/large/{field}?limit=1000"));
        let shown = list(&app[field]);
        assert_eq!((all.len(), &all[..shown.len()]), (total, shown));
        assert_eq!(app["omitted"][field], total - shown.len());
        let backwards = service.items(&format!("/v1/apps/large/{field}?limit=1000&order=desc"));
        assert!(backwards.iter().eq(all.iter().rev()));
    }
    let page = service.get("/v1/apps/large/requests");
    assert_eq!(pluck(list(&page["items"]), "/id"), json!(request_ids(70)));
}

#[test]
fn a_small_app_has_no_counts_and_a_finished_one_has_empty_pages() {
    let service = contended();
    let then = service.events().len();
    assert_eq!(service.get("/v1/apps/greedy").get("omitted"), None);
    assert_eq!(service.get("/v1/apps/starving/explain").as_object().unwrap().len(), 1);
    service.delete("/v1/apps/starving");
    assert!(service.items("/v1/apps/starving/requests").is_empty());
    assert_eq!(service.items(&format!("/v1/apps/starving/requests?at={then}")).len(), 1);
    service.send("GET /v1/apps/nobody/containers", &[], "").problem(404);
}

#[test]
fn the_command_line_and_the_console_count_what_was_cut() {
    let service = large_app();
    let counts = format!("running {CONTAINERS} {}", 2 * REQUESTS);
    assert_says(&output(&mut client_command(&service.url, "apps")), &[&counts]);
    let apps = json_output(&mut client_command(&service.url, "apps"));
    let why = json_output(&mut client_command(&service.url, "why large"));
    for app in [&apps[0], &why["app"]] {
        let lengths = ["requests", "containers"].map(|field| list(&app[field]).len());
        assert_eq!((lengths, app.get("omitted")), ([REQUESTS, CONTAINERS], None));
    }
    let page = service.send("GET /apps/large", &[], "").text;
    assert_says(&page, &["first 50 of 4,000 are", "first 18 of 80 are", "first 50 of 80 are"]);
}

#[test]
fn a_page_of_large_items_ends_early_and_the_next_goes_on_from_it() {
    let service = large_app();
    for order in ["asc", "desc"] {
        let path = format!("/v1/events?type=request_made&limit=1000&order={order}");
        assert!(service.get(&path).to_string().len() < 4 * MIB + 100_000);
        assert_eq!(service.items(&path).len(), REQUESTS);
        let history = service.items(&format!("/v1/apps/large/history?limit=1000&order={order}"));
        assert_eq!(history.len(), 1 + CONTAINERS + REQUESTS);
    }

    let request = json!({"resources": {"gpu": 1}, "count": 1, "payload": "x".repeat(60_000)});
    let requests: Map<_, _> = request_ids(15).into_iter().map(|id| (id, request.clone())).collect();
    for _ in 0..5 {
        service.post("/v1/apps", json!({"app": {"queue": "root.b"}, "requests": requests}));
    }
    assert_eq!(list(&service.get("/v1/apps")["items"]).len(), 4);
    assert_eq!(service.items("/v1/apps").len(), 6);
}

#[test]
fn many_waiting_requests_are_explained_by_the_page() {
    let service = contended();
    let ask = |master| json!({"resources": {"gpu": 1}, "count": 1, "master": master});
    let requests: Map<_, _> = request_ids(1_002).into_iter().map(|id| (id, ask(false))).collect();
    service
        .post("/v1/apps", json!({"id": "wide", "app": {"queue": "root.b"}, "requests": requests}));
    service.put("/v1/apps/wide/requests/master", ask(true));

    let first = service.get("/v1/apps/wide/explain");
    assert_eq!((list(&first["requests"]).len(), &first["total"]), (1_000, &json!(1_003)));
    assert_says(&first["requests"][999]["text"].to_string(), &["request master"]);
    let cursor = first["next"].as_str().unwrap();
    let last = service.get(&format!("/v1/apps/wide/explain?cursor={cursor}"));
    assert_eq!(pluck(list(&last["requests"]), "/request"), json!(["r998", "r999", "master"]));
    assert_eq!(last.get("next"), None);

    assert_says(&output(&mut client_command(&service.url, "why wide")), &["3 more requests"]);
    let why = json_output(&mut client_command(&service.url, "why wide"));
    assert_eq!(list(&why["waiting"]).len(), 1_003);
}

#[test]
fn the_reply_to_many_rows_of_yarn_is_cut_with_their_count() {
    let service = contended();
    let row = |priority| -> Value {
        let size = json!({"memory": 1, "vCores": 1});
        json!({"priority": priority, "resourceName": "*", "capability": size, "numContainers": 1})
    };
    let reply = service.put("/v1/apps/starving/resource-requests", (0..5_000).map(row).collect());
    assert!(list(&reply["requests"]).len() < 5_000);
    assert_eq!(reply["total"], 5_000);
}
