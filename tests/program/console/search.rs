//! The search box.

use serde_json::json;

use crate::support::fixtures::clusters::{report, singles};
use crate::support::fixtures::console::preempted;
use crate::support::fixtures::tenants::two_tenants;
use crate::support::tokens::{TokenFile, call, get};
use crate::support::{Api, text};

#[test]
fn the_only_match_of_any_id_or_part_of_one_is_opened() {
    let (service, path) = preempted();
    service.delete("/v1/apps/greedy");
    service.heartbeat("gone", &[]);
    service.delete("/v1/nodes/gone");
    let record = service.get(&format!("/v1{path}"));
    let [id, claim, plan, granted] = ["/id", "/claim", "/plan", "/claimant/container"]
        .map(|field| text(record.pointer(field).unwrap()));
    let api = Api::redirected(&service.url, reqwest::redirect::Policy::none());
    for (typed, page) in [
        ("+starving+", "/apps/starving"),
        ("reed", "/apps/greedy"),
        ("t.b", "/queues/root.b"),
        ("n1", "/nodes/n1"),
        ("gone", "/nodes/gone"),
        ("g2", "/apps/greedy"),
        (&granted[24..], "/apps/starving"),
        (id, &path),
        (&id[24..], &path),
        (&claim[24..], &format!("/claims/{claim}")),
        (plan, &format!("/claims/{claim}")),
    ] {
        let reply = api.send(&format!("GET /search?q={typed}"), &[], "");
        assert_eq!(reply.header("location"), page, "{typed}: {}", reply.text);
    }
    service.page("/search?q=%25").says(&["Nothing that you may see has this in its id"]);
    service.page("/search?q=+").says(&["Give an id"]);
}

#[test]
fn a_whole_id_comes_first_however_many_have_it_as_a_part() {
    let (service, _) = preempted();
    for id in ["job".into()].into_iter().chain((0..30).map(|number| format!("job-{number}"))) {
        service.post("/v1/apps", json!({"id": id, "app": {"queue": "root.a"}}));
    }
    let page = service.page("/search?q=job");
    assert_eq!((page.rows().len(), &page.rows()[..2]), (20, &["job", "job-29"][..]));
    page.says(&["There are more than these 20"]);
}

#[test]
fn a_client_finds_nothing_of_another_tenants() {
    let tenants = two_tenants();
    let search = |token, text: &str| get(&tenants.service, token, &format!("/search?q={text}"));
    assert_eq!(search(&tenants.alice, "alice").rows().len(), 5);
    let record = &get(&tenants.service, &tenants.admin, "/v1/preemptions").ok()["items"][0];
    let ids = ["id", "claim", "plan"].map(|field| text(&record[field]));
    for text in ["alice", "alice-app", "alice-1", "alice-4"].into_iter().chain(ids) {
        search(&tenants.carol, text).html(200).says(&["Nothing that you may see"]);
    }
}

#[test]
fn a_client_finds_what_has_ended_under_its_queue_and_not_under_one_named_alike() {
    let file = TokenFile::new();
    let admin = file.run("--name ops --role admin");
    let client = file.run(r#"--name lead --role client --queue root.é"a"#);
    let service = file.serve();
    let write = |line: &str, body| call(&service, &admin, line, body).ok();
    let apps = [("own", r#"root.é"a.x"#), ("alike", r#"root.é"ab"#)];
    write("PUT /v1/config", json!({"queues": {apps[0].1: {}, apps[1].1: {}}}));
    for (app, queue) in apps {
        write(&format!("PUT /v1/apps/{app}"), json!({"queue": queue}));
    }
    let running = [singles("gone-", "own", 2), singles("gone-too-", "alike", 2)].concat();
    write("POST /v1/nodes/n1/heartbeat", report(&running));
    write("POST /v1/nodes/n1/heartbeat", report(&[]));
    assert_eq!(get(&service, &client, "/search?q=gone").rows(), ["gone-2", "gone-1"]);
}

#[test]
fn each_party_finds_a_preemption_by_a_part_of_its_id() {
    let tenants = two_tenants();
    let record = &get(&tenants.service, &tenants.admin, "/v1/preemptions").ok()["items"][0];
    let id = text(&record["id"]);
    for token in [&tenants.alice, &tenants.bob] {
        get(&tenants.service, token, &format!("/search?q={}", &id[24..])).says(&["The record", id]);
    }
}
