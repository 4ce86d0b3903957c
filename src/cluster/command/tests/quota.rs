//! The limits of each tenant. A deep queue has low ones, which keeps these tests quick.

use serde_json::{Value, json};

use super::support::{configured, execute, finish, parse, submit};
use crate::cluster::command::Command;
use crate::cluster::event::RequestMade;
use crate::cluster::state::model::Footprint;
use crate::cluster::{Cluster, Event, Name, RequestSpec, Time, Transaction};

/// The parent is 31 levels below `root`.
fn deep(leaf: &str) -> String {
    format!("root{}.{leaf}", ".q".repeat(31))
}

fn two_deep_leaves() -> Cluster {
    configured(json!({"queues": {deep("a"): {}, deep("b"): {}}}))
}

fn request(payload: Value) -> Value {
    json!({"resources": {"gpu": 1}, "count": 1, "payload": payload})
}

fn put(app: &str, request: &str, spec: &RequestSpec) -> Command {
    Command::PutRequest { app: Name::known(app), request: Name::known(request), spec: spec.clone() }
}

#[track_caller]
fn assert_refused(cluster: &mut Cluster, command: Command, queue: &str, limit: &str) {
    let refusal = execute(cluster, command).unwrap_err().to_string();
    assert!(refusal.ends_with(&format!("take {queue} past its limit of {limit}")), "{refusal}");
}

#[test]
fn a_leaf_at_its_limit_of_apps_or_requests_leaves_room_for_its_sibling() {
    let with_one_request =
        |app, queue: &str| submit(app, queue, None, json!({"r": request(json!(1))}));
    for (nearly_full, limit) in [
        (Footprint { apps: 499_999, ..Footprint::default() }, "500000 apps"),
        (Footprint { requests: 1_999_999, ..Footprint::default() }, "2000000 requests"),
    ] {
        let mut cluster = configured(json!({"queues": {"root.a": {}, "root.b": {}}}));
        for queue in ["root", "root.a"].map(|name| cluster.queue_key(name).unwrap()) {
            cluster.queues[queue].footprint = nearly_full;
        }
        execute(&mut cluster, with_one_request("last", "root.a")).unwrap();
        assert_refused(&mut cluster, with_one_request("next", "root.a"), "root.a", limit);
        execute(&mut cluster, with_one_request("last", "root.a")).expect("a retry adds nothing");
        execute(&mut cluster, with_one_request("other", "root.b")).unwrap();
        execute(&mut cluster, finish("last")).unwrap();
        execute(&mut cluster, with_one_request("next", "root.a")).unwrap();
    }
}

#[test]
fn payloads_and_localities_are_limited_and_a_log_that_is_over_the_limit_can_shrink() {
    let mut cluster = two_deep_leaves();
    let large: RequestSpec = parse(request(json!("x".repeat(65_534))));
    for (app, leaf) in [("hog", "a"), ("small", "a"), ("other", "b")] {
        execute(&mut cluster, submit(app, &deep(leaf), None, json!({}))).unwrap();
    }
    for number in 0..992 {
        execute(&mut cluster, put("hog", &number.to_string(), &large)).unwrap();
    }
    let limit = "65075263 bytes of payloads and localities";
    let mut pinned = large.clone();
    pinned.payload = None;
    pinned.locality.nodes = (0..1_000).map(|it| Name::known(&format!("host-{it}"))).collect();
    assert_refused(&mut cluster, put("small", "r", &large), &deep("a"), limit);
    assert_refused(&mut cluster, put("small", "r", &pinned), &deep("a"), limit);
    execute(&mut cluster, put("other", "r", &large)).unwrap();

    let (app, request) = (Name::known("hog"), Name::known("of-an-earlier-release"));
    let made = Event::RequestMade(Box::new(RequestMade {
        app,
        request,
        spec: large.clone(),
        default_time_limit: None,
    }));
    Transaction::new(&mut cluster, Time::default()).record(made);
    execute(&mut cluster, put("hog", "0", &RequestSpec { count: 0, ..large.clone() })).unwrap();
    execute(&mut cluster, finish("hog")).unwrap();
    execute(&mut cluster, put("small", "r", &large)).unwrap();
    cluster.recount();
}

#[test]
fn a_tenant_cannot_use_up_the_queues_that_are_made_on_demand() {
    let parent = |name: &str| format!("root{}.{name}", ".q".repeat(30));
    let is_parent = json!({"parent": true});
    let mut cluster =
        configured(json!({"queues": {parent("a"): is_parent, parent("b"): is_parent}}));
    let in_new_leaf = |tenant: &str, number: usize| {
        let leaf = format!("{}.u{number}", parent(tenant));
        submit(&format!("{tenant}{number}"), &leaf, None, json!({}))
    };
    for number in 0..312 {
        execute(&mut cluster, in_new_leaf("a", number)).unwrap();
    }
    assert_refused(&mut cluster, in_new_leaf("a", 312), &parent("a"), "312 queues made on demand");
    execute(&mut cluster, in_new_leaf("b", 0)).unwrap();
    execute(&mut cluster, submit("again", &(parent("a") + ".u1"), None, json!({}))).unwrap();
    execute(&mut cluster, finish("a0")).unwrap();
    execute(&mut cluster, in_new_leaf("a", 312)).unwrap();
}
