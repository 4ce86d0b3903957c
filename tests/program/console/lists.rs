//! The pages of nodes, jobs and usage.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{idle, report, singles};
use crate::support::fixtures::console::preempted;
use crate::support::fixtures::gangs::{gang, with_queues};
use crate::support::fixtures::tenants::two_tenants;
use crate::support::fixtures::usage::{MIDNIGHT, two_days_of_work};
use crate::support::tokens::{TokenFile, call, get};

#[test]
fn nodes_are_listed_with_their_usage_and_state() {
    let service = with_queues(json!({"preemptable": false}), json!({}), &["n1", "n2"]);
    service.submit("ring", "root.a", 0, gang(1, 4));
    service.plan();
    service.obey(&["n1", "n2"]);
    service.submit("train", "root.b", 0, gang(2, 4));
    service.plan();
    service.heartbeat("shut", &[]);
    service.put("/v1/nodes/shut/cordon", json!({"reason": "a new fan"}));
    let mut promise = report(&[]);
    promise["interval"] = json!("1s");
    promise["capacity"] = json!({"vcores": 2});
    service.post("/v1/nodes/mute/heartbeat", promise);
    service.advance("10s");
    service.plan();

    service.page("/nodes").says(&[
        "Live 4 Unresponsive 1 Cordoned 1 Reserved 2 GPUs in use 4 / 12 GPUs",
        "n1 reserved 4 / 4 GPUs – 1 10 s ago",
        "mute unresponsive – 0 / 2 vcores 0",
    ]);
    for (query, nodes) in [
        ("state=reserved", &["n1", "n2"][..]),
        ("state=cordoned", &["shut"]),
        ("state=unresponsive", &["mute"]),
        ("id_contains=ut", &["shut", "mute"]),
    ] {
        assert_eq!(service.page(&format!("/nodes?{query}")).rows(), nodes);
    }
    let second = service.page(&service.page("/nodes?limit=3").link("Next"));
    assert_eq!(second.rows(), ["mute"]);
    assert_eq!(service.page(&second.link("Previous")).rows(), ["n1", "n2", "shut"]);
    service.page("/nodes/shut").says(&["shut cordoned", "a new fan", "Nothing runs here"]);
    service
        .page("/nodes/n1")
        .says(&["Reserved: 8 GPUs on 2 nodes for train", "running ring root.a"]);
}

#[test]
fn a_node_pages_its_containers_and_keeps_its_page_when_it_has_left() {
    let (service, path) = preempted();
    service.heartbeat("n2", &singles("c", "stray", 3));
    let first = service.page("/nodes/n2?limit=2");
    first.says(&["3 / 4 GPUs", "stray not registered"]);
    assert_eq!(
        (first.rows(), service.page(&first.link("Next")).rows()),
        (vec!["c1", "c2"], vec!["c3"])
    );

    let before = service.events().len();
    service.delete("/v1/nodes/n1");
    let gone = service.page("/nodes/n1");
    gone.says(&["n1 not live"]);
    assert!(gone.text.contains(&path));
    service
        .page(&format!("/nodes/n1?at={before}"))
        .says(&["This is the past", "g1 running greedy"]);
}

#[test]
fn jobs_are_one_list_whether_or_not_they_have_finished() {
    let service = idle();
    let submit = |id: &str, queue: &str, gpus: u32| {
        let app = json!({"queue": queue, "user": &id[..1], "finish_when_done": true});
        let requests = json!({"main": {"resources": {"gpu": gpus}, "count": 1}});
        service.post("/v1/apps", json!({"id": id, "app": app, "requests": requests}));
    };
    submit("huge", "root.b", 99);
    for (id, exit_code) in [("good", 0), ("bad", 1)] {
        submit(id, "root.a", 1);
        service.exited("n1", &service.place()[0], exit_code);
    }
    submit("busy", "root.a", 1);
    service.plan();
    submit("dropped", "root.b", 1);
    service.delete("/v1/apps/dropped");

    service.page("/jobs").says(&["busy running root.a b 1 GPU", "bad failed", "etl idle"]);
    for (query, jobs) in [
        ("", &["dropped", "busy", "bad", "good", "huge", "etl"][..]),
        ("state=unfinished", &["busy", "huge", "etl"]),
        ("state=running", &["busy"]),
        ("state=waiting", &["huge"]),
        ("state=finished", &["dropped", "bad", "good"]),
        ("state=succeeded", &["good"]),
        ("state=failed", &["bad"]),
        ("state=cancelled", &["dropped"]),
        ("user=b", &["busy", "bad"]),
        ("queue=b", &["dropped", "huge"]),
        ("id_contains=+u+", &["busy", "huge"]),
        ("to=2020-01-01T00:00", &[]),
    ] {
        assert_eq!(service.page(&format!("/jobs?{query}")).rows(), jobs, "{query}");
    }
    let second = service.page(&service.page("/jobs?limit=2").link("Older"));
    let third = service.page(&second.link("Older"));
    assert_eq!([second.rows(), third.rows()], [["bad", "good"], ["huge", "etl"]]);
    assert_eq!(service.page(&third.link("Newer")).text, second.text);
    service.page("/jobs?state=finished&limit=2").link("Older");
}

#[test]
fn usage_is_reported_by_user_queue_or_day() {
    let service = two_days_of_work();
    service.page("/usage").says(&[
        "From 2099-12-03 00:00:00 to 2100-01-02 05:00:00",
        "User GPU-hours Lost Jobs started Succeeded Failed Cancelled Mean wait Total 13 10 2",
        "ana 10 10 1",
    ]);
    assert_eq!(service.page("/usage?group_by=day").rows(), ["2100-01-01", "2100-01-02"]);
    let since = service.page(&format!("/usage?group_by=queue&from={MIDNIGHT}"));
    since.says(&["root.a 6 10 0", "root.b 3 0 1"]);
    let file = service.send("GET /export/usage?group_by=user&user=ana+&to=&format=csv", &[], "");
    assert_eq!((file.status, file.text.lines().count()), (200, 2), "{}", file.text);
}

#[test]
fn a_bound_token_sees_only_its_users_usage_and_nobodys_command() {
    let file = TokenFile::new();
    let bound =
        |user| file.run(&format!("--name {user} --role client --queue root.a --user {user}"));
    let (ana, ben, admin) = (bound("ana"), bound("ben"), file.run("--name ops --role admin"));
    let service = file.serve();
    let write = |token, line, body| call(&service, token, line, body).ok();
    write(&admin, "PUT /v1/config", json!({"queues": {"root.a": {}}}));
    write(&admin, "POST /v1/nodes/n1/heartbeat", report(&[]));
    for (token, id) in [(&ana, "first"), (&ben, "second")] {
        let main = json!({"resources": {"gpu": 1}, "count": 1, "payload": {"command": ["hush"]}});
        let job = json!({"id": id, "app": {"queue": "root.a"}, "requests": {"main": main}});
        write(token, "POST /v1/apps", job);
    }
    write(&admin, "POST /v1/plans", Value::Null);
    write(&admin, "POST /v1/clock", json!({"advance": "1h"}));

    assert_eq!(get(&service, &admin, "/usage").rows(), ["ana", "ben"]);
    let page = get(&service, &ana, "/usage?group_by=queue");
    page.says(&["Only the work of ana is counted", "Total 1 0 1"]);
    get(&service, &ana, "/usage?user=ben").html(403).says(&["bound to ana"]);
    for path in ["/jobs", "/apps/second", "/nodes/n1"] {
        get(&service, &ana, path).html(200).lacks(&["hush"]);
    }
}

#[test]
fn every_form_names_what_it_does_not_know_and_nothing_of_another_tenants() {
    let tenants = two_tenants();
    let read = |token, path: &str| get(&tenants.service, token, path).html(200);
    for list in ["/jobs", "/usage", "/preemptions"] {
        read(&tenants.admin, &format!("{list}?queue=z&user=alcie"))
            .says(&["No queue “root.z” is known. No user “alcie” is known."]);
        read(&tenants.admin, &format!("{list}?queue=ab&user=alice")).lacks(&["is known"]);
        read(&tenants.carol, &format!("{list}?user=alice")).says(&["No user “alice” is known."]);
    }
    let spared = "/preemptions?container=alice-1";
    read(&tenants.alice, spared).says(&["No preemption matches."]);
    read(&tenants.alice, spared).lacks(&["is known"]);
    read(&tenants.carol, spared).says(&["No container “alice-1” is known."]);
}
