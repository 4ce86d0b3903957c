//! The audit trail and the log.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::fixtures::clusters::{self, container, contended, greedy};
use crate::support::{Service, assert_has, list, pluck, text};

/// Two preemptions a minute apart, which differ in everything that can be filtered on.
fn history() -> (Service, [Value; 2]) {
    let service = Service::manual();
    let at_once =
        json!({"fair_share_threshold": 1, "fair_share_timeout": "0s", "min_share_timeout": "0s"});
    // Each name begins with another, which a careless match on subtrees would confuse.
    let queues = json!({
        "root": at_once, "root.a": {"weight": 0}, "root.a.x": {}, "root.a_x": {"weight": 0},
        "root.b.y": {}, "root.b%": {"min": {"gpu": 4}},
    });
    service.put("/v1/config", json!({"queues": queues}));
    let mut records = Vec::new();
    for (n, from, to) in [(1, "root.a.x", "root.b.y"), (2, "root.a_x", "root.b%")] {
        let (hog, starving, node) = (format!("hog{n}"), format!("starving{n}"), format!("n{n}"));
        service.put(&format!("/v1/apps/{hog}"), json!({"queue": from, "user": format!("user{n}")}));
        service.heartbeat(&node, &[container(&format!("c{n}"), &hog, 4)]);
        service.register(&starving, to);
        service.ask(&starving, 1, 4);
        records.push(service.plan()["preemptions"][0].clone());
        service.advance("1m");
    }
    service.heartbeat("n1", &[]);
    (service, records.try_into().unwrap())
}

#[test]
fn every_filter_selects_its_records() {
    let (service, [first, second]) = history();
    let then = text(&second["decided_at"]);
    let (from, to) = (format!("from={then}"), format!("to={then}"));
    let found = |query: &str| pluck(&service.items(&format!("/v1/preemptions?{query}")), "/id");
    for (finds_first, finds_second) in [
        ("app=hog1", "app=hog2"),
        ("queue=root.a.x", "queue=root.a_x"),
        ("queue=root.a", "queue=root&app=hog2"),
        ("claimant_app=starving1", "claimant_app=starving2"),
        ("claimant_queue=root.b", "claimant_queue=root.b%25"),
        ("user=user1", "user=user2"),
        ("node=n1", "node=n2"),
        ("container=c1", "container=c2"),
        ("kind=fair_share", "kind=min_share"),
        ("outcome=killed", "outcome=warned"),
        (&to, &from),
    ] {
        assert_eq!(found(finds_first), json!([first["id"]]), "{finds_first}");
        assert_eq!(found(finds_second), json!([second["id"]]), "{finds_second}");
    }
    for finds_none in ["app=hog1&node=n2", "queue=ROOT.A", "queue=root.%25", "app='%20OR%20''='"] {
        assert_eq!(found(finds_none), json!([]), "{finds_none}");
    }
    // The period still holds on the side where a cursor takes over.
    assert_eq!(found(&format!("{from}&cursor=0")), json!([second["id"]]));
    assert_eq!(found(&format!("{to}&order=desc&cursor=999")), json!([first["id"]]));
    assert_eq!(found("queue=root&limit=1"), json!([first["id"], second["id"]]));
    assert_eq!(found("order=desc&limit=1"), json!([second["id"], first["id"]]));
}

#[test]
fn a_record_carries_the_numbers_that_justified_it() {
    let service = Service::manual();
    service.contend(clusters::config());
    service.advance("40s");
    let plan = service.plan();
    service.advance("15s");
    service.plan();
    service.heartbeat("n1", &[]);
    let granted = service.plan();

    let record = service.get(&format!("/v1/preemptions/{}", text(&plan["preemptions"][0]["id"])));
    let floor =
        json!({"queue": "root.a", "share": {"gpu": 2}, "before": {"gpu": 4}, "after": {"gpu": 2}});
    let wanted = json!({
        "plan": plan["id"], "claim": plan["claims"][0]["id"], "decided_at": plan["at"],
        "node": "n1", "outcome": "killed",
        "victim": {"app": "greedy", "queue": "root.a", "resources": {"gpu": 2}, "master": false},
        "claimant": {"app": "starving", "queue": "root.b", "granted_at": granted["at"]},
        "reason": {"kind": "fair_share", "queue": "root.b", "app": null, "target": {"gpu": 2}},
        "floors": [floor, floor],
        "choice": {"locality": "any", "optimal": true, "masters": 0, "lost_work": 20},
        "history": [{"outcome": "warned"}, {"outcome": "killing"}, {"outcome": "killed"}],
    });
    assert_has(&record, wanted);
    let sentence = text(&record["reason"]["text"]);
    assert!(["root.a", "root.b", "n1"].iter().all(|name| sentence.contains(name)), "{sentence}");
    let events = service.events();
    let kind = |seq: &Value| &events[seq.as_u64().unwrap() as usize - 1]["type"];
    assert_eq!([kind(&record["seq"]), kind(&record["config"])], ["victim_warned", "configured"]);
}

#[test]
fn everything_reads_the_same_after_a_crash() {
    let (mut service, _) = history();
    let read = |service: &Service| {
        let lists = ["preemptions", "plans", "events", "claims", "queues", "apps"];
        lists.map(|list| service.items(&format!("/v1/{list}")))
    };
    let (before, now) = (read(&service), service.advance("0s"));
    assert!(before.iter().all(|items| !items.is_empty()));
    service.restart();
    assert_eq!((read(&service), service.advance("0s")), (before, now));
}

#[test]
fn pages_add_up_to_the_whole_list() {
    let (service, _) = history();
    for name in ["preemptions", "plans", "events", "claims", "queues", "apps", "nodes"] {
        let whole = service.get(&format!("/v1/{name}?limit=1000"));
        assert_eq!(whole["next"], Value::Null);
        let first = service.get(&format!("/v1/{name}?limit=1"));
        assert_eq!(list(&first["items"]), &list(&whole["items"])[..1], "{name}");
        let safe = |c: char| c.is_ascii_alphanumeric() || "-_.~".contains(c);
        assert!(text(&first["next"]).chars().all(safe), "{first}");
        assert_eq!(service.items(&format!("/v1/{name}?limit=1")), list(&whole["items"]), "{name}");
    }
    let mut events = service.events();
    assert_eq!(service.items("/v1/events?after=3&limit=2"), events[3..]);
    events.reverse();
    assert_eq!(service.items("/v1/events?order=desc&limit=5"), events);
}

#[test]
fn the_log_is_gapless_and_each_hash_covers_the_one_before() {
    #[derive(Deserialize)]
    struct Page {
        items: Vec<Row>,
    }
    #[derive(Deserialize)]
    struct Row {
        seq: usize,
        at: Timestamp,
        r#type: String,
        version: u32,
        actor: String,
        data: Box<RawValue>,
        hash: String,
        prev_hash: String,
    }

    let mut service = contended();
    service.plan();
    service.restart();
    service.heartbeat("n1", &greedy()[..1]);
    let page: Page = serde_json::from_str(&service.send("GET /v1/events", &[], "").text).unwrap();
    let mut previous = "0".repeat(64);
    for (index, row) in page.items.iter().enumerate() {
        let Row { seq, r#type, version, actor, data, .. } = row;
        let at = row.at.as_millisecond();
        let hashed = format!("{previous}\n{seq}\n{at}\n{type}\n{version}\n{actor}\n{data}");
        assert_eq!((*seq, &row.prev_hash), (index + 1, &previous));
        previous = hex::encode(Sha256::digest(hashed));
        assert_eq!(row.hash, previous);
    }
    let actor = |kind| &page.items.iter().find(|row| row.r#type == kind).unwrap().actor;
    assert_eq!([actor("container_ended"), actor("victim_warned")], ["anonymous", "scheduler"]);
}
