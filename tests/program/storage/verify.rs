//! `evenhand verify`, and the verification of one preemption.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::fixtures::clusters::{contended, greedy};
use crate::support::{Service, evenhand, failure, list, pluck, sql, sqlite, text, time};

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
    let data = sql(&service.database, "SELECT data FROM events ORDER BY seq");
    let mut previous = "0".repeat(64);
    for (event, data) in service.events().iter().zip(data) {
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
        json!(["chain", "rules", "record", "history"])
    );
    assert_eq!(verification["verified"], true);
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
