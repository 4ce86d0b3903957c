//! What a client can see and do of its own, and of another tenant's.

use serde_json::{Value, json};

use crate::support::fixtures::tenants::{Tenants, two_tenants};
use crate::support::tokens::{TokenFile, call, get};
use crate::support::{Service, assert_has, list, pluck, text};

/// Read one item at a time, so that a page which is filtered too late comes out empty.
fn items(service: &Service, token: &str, path: &str) -> Vec<Value> {
    let (mut items, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = get(service, token, &format!("{path}&limit=1{cursor}")).ok();
        items.extend_from_slice(list(&page["items"]));
        let Some(next) = page["next"].as_str() else { return items };
        assert_eq!(list(&page["items"]).len(), 1, "{path}");
        cursor = format!("&cursor={next}");
    }
}

#[test]
fn each_party_reads_why_but_not_who() {
    let Tenants { service, admin, alice, bob, carol, both, _file } = two_tenants();
    let records = |token| items(&service, token, "/v1/preemptions?");
    let whole = records(&admin);
    assert_eq!(records(&both), whole);
    assert!(records(&carol).is_empty());
    let one = format!("/v1/preemptions/{}", text(&whole[0]["id"]));
    get(&service, &carol, &one).problem(404);
    let newest_first = items(&service, &both, "/v1/preemptions?order=desc");
    assert!(newest_first.iter().rev().eq(&whole));

    for (token, own, other, hidden, words) in [
        (
            &alice,
            "victim",
            "claimant",
            "bob",
            "of alice-app and 1 other on n1 gives an app in root.ab room",
        ),
        (
            &bob,
            "claimant",
            "victim",
            "alice",
            "of an app in root.a.x and 1 other on n1 gives bob-app room",
        ),
    ] {
        let seen = records(token);
        assert_eq!(seen.len(), 2);
        assert!(!json!(seen).to_string().contains(hidden), "{seen:?}");
        assert_eq!(seen[0][own], whole[0][own]);
        assert_has(
            &seen[0][other],
            json!({"app": "(withheld)", "user": null, "container": "(withheld)"}),
        );
        assert!(text(&seen[0]["reason"]["text"]).contains(words), "{}", seen[0]["reason"]);
        assert_eq!(get(&service, token, &one).ok(), seen[0]);
    }
}

#[test]
fn stories_reports_and_exports_withhold_the_other_tenant() {
    let Tenants { service, admin, alice, bob, carol, _file, .. } = two_tenants();
    let read = |token, path: &str| {
        let reply = get(&service, token, path);
        assert_eq!(reply.status, 200, "{reply:?}");
        reply.text
    };
    let (csv, ndjson) = ("/v1/preemptions?format=csv", "/v1/preemptions?format=ndjson");
    for (token, own, hidden) in [(&alice, "alice", "bob"), (&bob, "bob", "alice")] {
        for path in [&format!("/v1/apps/{own}-app/history"), csv, ndjson] {
            let seen = read(token, path);
            assert!(read(&admin, path).contains(hidden), "{path}");
            assert!(seen.contains("(withheld)") && !seen.contains(hidden), "{path}: {seen}");
        }
    }
    assert_eq!([csv, ndjson].map(|path| read(&carol, path).lines().count()), [1, 0]);

    let report = |token| get(&service, token, "/v1/reports/preemptions?group_by=user").ok();
    let group = |key| json!({"groups": [{"key": key, "preemptions": 2}]});
    assert_has(&report(&alice), group("alice"));
    assert_has(&report(&bob), group("(withheld)"));
    assert_has(&report(&carol), json!({"totals": {"preemptions": 0}, "groups": []}));
}

#[test]
fn a_filter_cannot_confirm_a_withheld_name() {
    let Tenants { service, alice, bob, both, _file, .. } = two_tenants();
    for (filter, found) in [
        ("app=alice-app", [2, 0, 2]),
        ("user=alice", [2, 0, 2]),
        ("container=alice-4", [1, 0, 1]),
        ("claimant_app=bob-app", [0, 2, 2]),
        ("app=alice-app&claimant_app=bob-app", [0, 0, 2]),
        ("queue=root.a.x&claimant_queue=root.ab&node=n1", [2, 2, 2]),
        ("queue=root", [2, 2, 2]),
        ("queue=root.ab", [0, 0, 0]),
    ] {
        let path = format!("/v1/preemptions?{filter}");
        assert_eq!(
            [&alice, &bob, &both].map(|it| items(&service, it, &path).len()),
            found,
            "{filter}"
        );
    }
}

#[test]
fn what_is_another_tenants_looks_like_what_never_was() {
    let Tenants { service, admin, alice, bob, _file, .. } = two_tenants();
    let log = || get(&service, &admin, "/v1/events?limit=1000").ok();
    let before = log();
    for (line, name) in [
        ("GET /v1/apps/@", "alice-app"),
        ("GET /v1/apps/@/explain", "alice-app"),
        ("GET /v1/apps/@/history", "alice-app"),
        ("GET /v1/apps/@/requests", "alice-app"),
        ("GET /v1/apps/@/containers", "alice-app"),
        ("GET /v1/apps/@/ended-containers", "alice-app"),
        ("PUT /v1/apps/@/requests/r", "alice-app"),
        ("DELETE /v1/apps/@/requests/r", "alice-app"),
        ("PUT /v1/apps/@/priority", "alice-app"),
        ("DELETE /v1/apps/@", "alice-app"),
        ("GET /v1/containers/@", "alice-1"),
        ("GET /v1/containers/@", "alice-4"),
        ("DELETE /v1/containers/@", "alice-1"),
    ] {
        let answer = |id| {
            let problem = call(&service, &bob, &line.replace('@', id), Value::Null).problem(404);
            problem.to_string().replace(id, "@")
        };
        assert_eq!(answer(name), answer("never"), "{line}");
    }
    let put = |token, queue| {
        call(
            &service,
            token,
            "PUT /v1/apps/bob-app",
            json!({"queue": queue, "user": "bob", "weight": 2}),
        )
    };
    assert_eq!(put(&alice, "root.ab").problem(403)["field"], "queue");
    assert_eq!(put(&alice, "root.a.x").problem(409)["field"], "app");
    let submit = |queue| {
        call(&service, &alice, "POST /v1/apps", json!({"id": "bob-app", "app": {"queue": queue}}))
    };
    assert_eq!(submit("root.ab").problem(403)["field"], "app.queue");
    assert_eq!(submit("root.a.x").problem(409)["field"], "app");
    assert_eq!(log(), before);
}

#[test]
fn a_client_lists_and_ends_its_own() {
    let Tenants { service, alice, bob, carol, both, _file, .. } = two_tenants();
    let lists =
        |path| [&alice, &bob, &carol, &both].map(|it| pluck(&items(&service, it, path), "/id"));
    let own = json!([["alice-app"], ["bob-app"], [], ["alice-app", "bob-app"]]);
    assert_eq!(json!(lists("/v1/apps?")), own);
    assert_eq!(items(&service, &alice, "/v1/apps/alice-app/ended-containers?").len(), 2);
    call(&service, &alice, "DELETE /v1/containers/alice-1", Value::Null).ok();
    assert_eq!(get(&service, &alice, "/v1/containers/alice-1").ok()["cause"], "released");

    for (token, id, queue) in
        [(&bob, "b", "root.ab"), (&alice, "a", "root.a.x"), (&carol, "c", "root.A")]
    {
        let spec = json!({"queue": queue, "user": r#""queue":"root.a""#});
        call(&service, token, &format!("PUT /v1/apps/{id}"), spec).ok();
        call(&service, token, &format!("DELETE /v1/apps/{id}"), Value::Null).ok();
    }
    assert_eq!(json!(lists("/v1/apps?finished=true")), json!([["a"], ["b"], ["c"], ["b", "a"]]));
    assert_eq!(get(&service, &alice, "/v1/apps/a").ok()["state"], "finished");
    get(&service, &bob, "/v1/apps/a").problem(404);
}

#[test]
fn a_clients_finished_apps_are_those_of_exactly_its_queues_and_those_below() {
    let file = TokenFile::new();
    let client = file.run("--name client --role client --queue root.a_ --queue root.é");
    let admin = file.run("--name admin --role admin");
    let service = file.serve();
    let own = ["root.a_.x", "root.a_.é.z", "root.é"];
    let others = ["root.A_.x", "root.ab.x", "root.a_-", "root.a_/", "root.a_0", "root.a", "root.É"];
    let queues: Value = own.iter().chain(&others).map(|queue| (*queue, json!({}))).collect();
    call(&service, &admin, "PUT /v1/config", json!({"queues": queues})).ok();
    for (number, queue) in own.iter().chain(&others).enumerate() {
        let spec = json!({"queue": queue, "user": r"\u0000"});
        call(&service, &admin, &format!("PUT /v1/apps/{number}"), spec).ok();
        call(&service, &admin, &format!("DELETE /v1/apps/{number}"), Value::Null).ok();
    }
    assert_eq!(pluck(&items(&service, &client, "/v1/apps?finished=true"), "/queue"), json!(own));
}
