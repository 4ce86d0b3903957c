//! `evenhand verify`, and the verification of one preemption.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::fixtures::clusters::{contended, greedy};
use crate::support::tokens::{TokenFile, call, get};
use crate::support::{
    Service, assert_has, assert_says, client_command, evenhand, failure, list, output, pluck, sql,
    sqlite, text, time,
};

fn verify(service: &Service) -> Command {
    let mut command = evenhand();
    command.args(["verify", "--database", &service.database]);
    command
}

fn verdict(command: &mut Command) -> Value {
    let output = command.arg("--json").output().unwrap();
    let verdict: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(verdict["verified"], output.status.success(), "{output:?}");
    verdict
}

/// One preemption from its warning to its grant, and its record.
fn history() -> (Service, Value) {
    let service = contended();
    service.plan();
    service.advance("15s");
    service.plan();
    let record = service.items("/v1/preemptions").remove(0);
    let kept: Vec<_> =
        greedy().into_iter().filter(|it| it["id"] != record["victim"]["container"]).collect();
    service.heartbeat("n1", &kept);
    service.plan();
    service.advance("1s");
    (service, record)
}

fn failed_check(service: &Service, record: &Value) -> Value {
    let verification =
        service.get(&format!("/v1/preemptions/{}/verification", text(&record["id"])));
    let last = list(&verification["checks"]).last().unwrap();
    assert_eq!(verification["verified"], last["passed"]);
    if last["passed"] == true { Value::Null } else { last["name"].clone() }
}

/// Makes the chain valid again after an edit, as a forger would.
fn rehash(service: &Service) {
    rehash_events(service, &service.events());
}

fn rehash_events(service: &Service, events: &[Value]) {
    let data = sql(&service.database, "SELECT data FROM events ORDER BY seq");
    let mut previous = "0".repeat(64);
    for (event, data) in events.iter().zip(data) {
        let (seq, at) = (&event["seq"], time(&event["at"]).as_millisecond());
        let (kind, actor) = (text(&event["type"]), text(&event["actor"]));
        let hash = hex::encode(Sha256::digest(format!(
            "{previous}\n{seq}\n{at}\n{kind}\n1\n{actor}\n{data}"
        )));
        sql(
            &service.database,
            &format!(
                "UPDATE events SET prev_hash = '{previous}', hash = '{hash}' WHERE seq = {seq}"
            ),
        );
        previous = hash;
    }
}

#[test]
fn a_sound_log_passes_and_its_head_is_printed() {
    let (service, record) = history();
    let last = service.events().pop().unwrap();
    let head = format!("{}:{}", last["seq"], text(&last["hash"]));
    let output = verify(&service).args(["--expect", &head]).output().unwrap();
    assert!(output.status.success() && String::from_utf8(output.stdout).unwrap().contains(&head));
    assert_eq!(verdict(&mut verify(&service))["preemptions"], 1);

    let verification =
        service.get(&format!("/v1/preemptions/{}/verification", text(&record["id"])));
    assert_eq!(
        pluck(list(&verification["checks"]), "/name"),
        json!(["chain", "rules", "record", "choice", "history"])
    );
    assert_eq!(verification["verified"], true);
    assert_eq!(verification["choice"]["answer"], "proven");
    let choices = json!({"proven": 1, "cheaper_set": 0, "out_of_budget": 0, "unproven": []});
    assert_eq!(verdict(verify(&service).arg("--thorough"))["choices"], choices);
}

/// Bob's claim took `alice-1`. The log is then forged, so that Carol's container had less at stake.
fn second_best(service: &Service, admin: &str, optimal: bool) -> String {
    let write = |line: &str, body| call(service, admin, line, body).ok();
    let root = json!({"fair_share_timeout": "0s"});
    let queues = json!({"root": root, "root.alice": {}, "root.bob": {}, "root.carol": {}});
    write("PUT /v1/config", json!({"queues": queues}));
    for tenant in ["alice", "bob", "carol"] {
        write(&format!("PUT /v1/apps/{tenant}-app"), json!({"queue": format!("root.{tenant}")}));
    }
    for (node, tenant, years) in [("n1", "alice", [2010, 2002]), ("n2", "carol", [2003, 2001])] {
        let container = |(number, year)| {
            json!({
                "id": format!("{tenant}-{number}"), "app": format!("{tenant}-app"),
                "resources": {"gpu": 1}, "started_at": format!("{year}-01-01T00:00:00Z"),
            })
        };
        let mut containers: Vec<_> = (1..).zip(years).map(container).collect();
        containers.push(container((3, 2000)));
        let report = json!({"capacity": {"gpu": 3}, "containers": containers});
        write(&format!("POST /v1/nodes/{node}/heartbeat"), report);
    }
    write("PUT /v1/apps/bob-app/requests/main", json!({"resources": {"gpu": 1}, "count": 1}));
    let record = write("POST /v1/plans", json!({}))["preemptions"][0].clone();
    assert_eq!(record["victim"]["container"], "alice-1");

    let promise = |column| format!(r#"replace({column}, '"optimal":true', '"optimal":{optimal}')"#);
    let data = format!("replace({}, '2003-01-01', '2020-01-01')", promise("data"));
    sql(&service.database, &format!("UPDATE events SET data = {data}"));
    sql(&service.database, &format!("UPDATE preemptions SET record = {}", promise("record")));
    rehash_events(service, list(&get(service, admin, "/v1/events?limit=1000").ok()["items"]));
    format!("/v1/preemptions/{}/verification", text(&record["id"]))
}

#[test]
fn a_second_best_choice_is_named_and_fails_only_if_it_was_called_optimal() {
    for optimal in [true, false] {
        let file = TokenFile::new();
        let admin = file.run("--name admin --role admin");
        let alice = file.run("--name alice --role client --queue root.alice");
        let service = file.serve();
        let path = second_best(&service, &admin, optimal);

        let whole = get(&service, &admin, &path).ok();
        let victim = json!({"container": "carol-1", "app": "carol-app", "node": "n2"});
        let cheaper_set = json!({"advantage": "less_work", "nodes": ["n2"], "victims": [victim]});
        let choice = json!({"answer": "cheaper_set", "cheaper_set": cheaper_set});
        assert_has(&whole, json!({"verified": !optimal, "choice": choice}));
        assert_says(text(&whole["checks"][3]["text"]), &["stopping carol-1 of carol-app"]);
        let redacted = get(&service, &alice, &path).ok();
        assert_eq!(redacted["choice"]["answer"], "cheaper_set");
        assert!(!redacted.to_string().contains("carol"), "{redacted}");

        let by_url = ["verify", "--url", &service.url, "--token", &admin];
        assert_eq!(verdict(evenhand().args(by_url))["verified"], true);
        let thorough = verdict(evenhand().args(by_url).arg("--thorough"));
        if optimal {
            assert_says(text(&thorough["cause"]), &["Choice", "carol-1"]);
        } else {
            let choices = json!({"proven": 0, "cheaper_set": 1, "unproven": [{"choice": choice}]});
            assert_has(&thorough, json!({"verified": true, "choices": choices}));
        }
        let as_client = ["verify", "--url", &service.url, "--token", &alice];
        assert_says(&failure(evenhand().args(as_client)), &["use an auditor's"]);
    }
}

#[test]
fn by_url_it_checks_the_events_and_says_that_it_leaves_the_tables() {
    let (service, _) = history();
    let by_url = || client_command("", &format!("verify --url {}", service.url));
    let mut expected = verdict(&mut verify(&service));
    expected["audit_rows"] = Value::Null;
    assert_eq!(verdict(&mut by_url()), expected);
    assert_says(&output(&mut by_url()), &["tables not checked"]);
    let with_variable = verdict(verify(&service).env("EVENHAND_URL", &service.url));
    assert!(with_variable["audit_rows"].is_u64());

    let beyond = format!("1000:{}", text(&expected["hash"]));
    assert!(failure(by_url().args(["--expect", &beyond])).contains("cut"));
    sql(&service.database, "UPDATE events SET actor = 'other' WHERE seq = 3");
    assert_has(&verdict(&mut by_url()), json!({"verified": false, "seq": 3}));
}

#[test]
fn tampering_is_found_at_its_seq() {
    let swap = "UPDATE events SET seq = -1 WHERE seq = 2; UPDATE events SET seq = 2 WHERE seq = 3; \
                UPDATE events SET seq = 3 WHERE seq = -1";
    let preemption = history().1["seq"].as_u64().unwrap();
    for (tampering, seq, cause, check) in [
        ("UPDATE events SET actor = 'other' WHERE seq = 3", 3, "does not match", json!("chain")),
        ("DELETE FROM events WHERE seq = 3", 3, "missing", json!("chain")),
        (swap, 2, "prev_hash", json!("chain")),
        ("UPDATE events SET app = 'other' WHERE seq = 2", 2, "app or node", Value::Null),
        (
            "UPDATE preemptions SET record = replace(record, 'starving', 'other')",
            preemption,
            "preemptions",
            json!("record"),
        ),
        (
            "UPDATE preemptions SET record = replace(record, '\"killed\"', '\"spared\"')",
            preemption,
            "preemptions",
            json!("history"),
        ),
        ("UPDATE preemptions SET app = 'other'", preemption, "preemptions", Value::Null),
        ("DELETE FROM preemption_queues WHERE side = 'victim'", preemption, "missing", Value::Null),
        (
            "INSERT INTO finished_apps (seq, id, record) SELECT 2, 'x', '{}'",
            2,
            "does not follow",
            Value::Null,
        ),
    ] {
        let (service, record) = history();
        sql(&service.database, tampering);
        let verdict = verdict(&mut verify(&service));
        assert!(
            verdict["seq"] == seq && text(&verdict["cause"]).contains(cause),
            "{tampering}: {verdict}"
        );
        assert_eq!(failed_check(&service, &record), check, "{tampering}");
    }
}

#[test]
fn an_illegal_preemption_is_found_under_a_valid_chain() {
    let (service, record) = history();
    let protect = r#"replace(data, '"root.a":{}', '"root.a":{"preemptable":false}')"#;
    sql(&service.database, &format!("UPDATE events SET data = {protect} WHERE seq = 2"));
    rehash(&service);
    let verdict = verdict(&mut verify(&service));
    assert!(
        verdict["seq"] == record["seq"] && text(&verdict["cause"]).contains("Protection"),
        "{verdict}"
    );
    assert_eq!(failed_check(&service, &record), "rules");
}

#[test]
fn only_an_expected_head_shows_a_log_to_be_cut_or_rewritten() {
    for (tampering, cause) in [
        ("DELETE FROM events WHERE seq = (SELECT max(seq) FROM events)", "cut"),
        ("UPDATE events SET actor = 'other' WHERE seq = 1", "rewritten"),
    ] {
        let (service, _) = history();
        let before = verdict(&mut verify(&service));
        sql(&service.database, tampering);
        rehash(&service);
        assert_eq!(verdict(&mut verify(&service))["verified"], true);
        let head = format!("{}:{}", before["seq"], text(&before["hash"]));
        assert!(failure(verify(&service).args(["--expect", &head])).contains(cause));
    }
}

#[test]
fn it_passes_while_the_service_writes() {
    let (service, _) = history();
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for app in (0..5_000).take_while(|_| !done.load(Ordering::Relaxed)) {
                service.register(&format!("app{app}"), "root.a");
                service.delete(&format!("/v1/apps/app{app}"));
            }
        });
        let verdicts: Vec<_> = (0..5).map(|_| verdict(&mut verify(&service))).collect();
        done.store(true, Ordering::Relaxed);
        assert!(verdicts.iter().all(|verdict| verdict["verified"] == true), "{verdicts:?}");
    });
}

#[test]
fn it_creates_no_database() {
    let folder = tempfile::tempdir().unwrap();
    failure(evenhand().args(["verify", "--database", &sqlite(folder.path())]));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
