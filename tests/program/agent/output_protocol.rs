//! Who may read and deliver output, with the test in the place of the nodes.

use std::thread;

use serde_json::{Value, json};

use crate::support::fixtures::clusters;
use crate::support::tokens::{TokenFile, call, get};
use crate::support::{Api, Service, assert_has, eventually, text};

const OUTPUT: &str = "/v1/containers/c1/output";

/// A service on whose node `n1` the app `etl` has the container `c1`.
fn service_with_container() -> Service {
    let service = clusters::idle();
    service.heartbeat("n1", &[clusters::container("c1", "etl", 1)]);
    service
}

fn next_read(service: &Service) -> Value {
    let next = || service.post("/v1/nodes/n1/output", json!({}))["next"].take();
    eventually("a read", || Some(next()).filter(Value::is_object))
}

#[test]
fn a_node_hears_of_a_read_in_its_heartbeat_and_only_its_own_answer_counts() {
    let service = service_with_container();
    let heartbeat = || service.heartbeat("n1", &[json!({"id": "c1"})]);
    let chunk = |data| json!({"offset": 2, "data": data, "size": 4});
    for (answer, status, expected) in [
        (json!({"chunk": chunk("aGk=")}), 200, "aGk="),
        (json!({"error": "disk fault"}), 502, "n1, which cannot read it: disk fault"),
        (json!({}), 410, "n1, which has removed it"),
    ] {
        assert_eq!(heartbeat(), clusters::no_orders());
        let api = Api::at(&service.url);
        let line = format!("GET {OUTPUT}?stream=stderr&offset=2");
        let reader = thread::spawn(move || api.send(&line, &[], ""));
        let read = next_read(&service);
        assert_has(
            &read,
            json!({"container": "c1", "app": "etl", "stream": "stderr", "offset": 2}),
        );
        assert_eq!(heartbeat()["output_wanted"], true);

        service.post("/v1/nodes/n2/output", json!({"read": read["id"], "chunk": chunk("bm8=")}));
        let mut answer = answer;
        answer["read"] = read["id"].clone();
        assert_eq!(service.post("/v1/nodes/n1/output", answer), json!({"next": null}));
        let reply = reader.join().unwrap();
        assert!(reply.status == status && reply.text.contains(expected), "{reply:?}");
    }
}

#[test]
fn readers_of_a_silent_node_are_limited_and_told_so() {
    let service = service_with_container();
    let read = |_| {
        let api = Api::at(&service.url);
        thread::spawn(move || api.send(&format!("GET {OUTPUT}"), &[], ""))
    };
    let readers: Vec<_> = (0..40).map(read).collect();
    let replies: Vec<_> = readers.into_iter().map(|reader| reader.join().unwrap()).collect();
    let saying = |status, words| {
        replies.iter().filter(|it| it.status == status && it.text.contains(words)).count()
    };
    assert_eq!([saying(504, "it is silent"), saying(503, "its limit of 32")], [32, 8]);
}

#[test]
fn a_bad_read_or_delivery_names_its_field() {
    let service = service_with_container();
    let chunk = |data: String| json!({"chunk": {"offset": 0, "data": data, "size": 0}});
    for (line, body, field) in [
        (format!("GET {OUTPUT}?stream=../../lock"), Value::Null, "stream"),
        (format!("GET {OUTPUT}?offset=-1"), Value::Null, "offset"),
        ("POST /v1/nodes/n1/output".into(), chunk("?".into()), "chunk.data"),
        ("POST /v1/nodes/n1/output".into(), chunk("A".repeat(1 << 20)), "chunk.data"),
        ("POST /v1/nodes/n1/output".into(), json!({"error": "x".repeat(1_001)}), "error"),
    ] {
        assert_eq!(service.call(&line, &body).problem(422)["field"], field, "{line}");
    }
}

#[test]
fn only_its_owner_an_auditor_and_an_admin_may_read_it() {
    let file = TokenFile::new();
    let [admin, auditor, node, ada, bob, group, stranger] = [
        "ops --role admin",
        "audit --role auditor",
        "n1 --role node",
        "ada --role client --queue root.a --user ada",
        "bob --role client --queue root.a --user bob",
        "group --role client --queue root.a",
        "stranger --role client --queue root.b",
    ]
    .map(|args| file.run(&format!("--name {args}")));
    let service = file.serve();
    call(&service, &admin, "PUT /v1/config", clusters::config()).ok();
    call(&service, &node, "POST /v1/nodes/n1/heartbeat", clusters::report(&[])).ok();
    let request = json!({"resources": {"gpu": 1}, "count": 1});
    let app = json!({"id": "etl", "app": {"queue": "root.a"}, "requests": {"main": request}});
    call(&service, &ada, "POST /v1/apps", app).ok();
    call(&service, &admin, "POST /v1/plans", json!({"dry_run": false})).ok();
    let app = get(&service, &ada, "/v1/apps/etl").ok();
    let path = format!("/v1/containers/{}/output", text(&app["containers"][0]["id"]));
    let statuses = || {
        let tokens = [&ada, &auditor, &admin, &bob, &group, &node, &stranger];
        tokens.map(|token| get(&service, token, &path).status)
    };
    assert_eq!(statuses(), [200, 200, 200, 403, 403, 403, 404]);
    call(&service, &node, "POST /v1/nodes/n2/output", json!({})).problem(403);

    call(&service, &ada, "DELETE /v1/apps/etl", Value::Null).ok();
    call(&service, &admin, "DELETE /v1/nodes/n1", Value::Null).ok();
    assert_eq!(statuses(), [504, 504, 504, 403, 403, 403, 404]);
}
