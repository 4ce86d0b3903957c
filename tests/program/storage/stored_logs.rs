//! Starting on a stored log: its snapshots, damage to either, and the logs of earlier releases.

use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::support::fixtures::clusters;
use crate::support::{
    Service, assert_has, database, evenhand, eventually, json_output, list, output, serve_failure,
    sql, sqlite, text,
};

/// Never made again: every release must read these as they are.
const LOG: &str = include_str!("../../fixtures/log-1.sql");
const READINGS: &str = include_str!("../../fixtures/log-1.json");
const SECOND_LOG: &str = include_str!("../../fixtures/log-2.sql");
const SECOND_READINGS: &str = include_str!("../../fixtures/log-2.json");
const THIRD_LOG: &str = include_str!("../../fixtures/log-3.sql");
const THIRD_READINGS: &str = include_str!("../../fixtures/log-3.json");
const FOURTH_LOG: &str = include_str!("../../fixtures/log-4.sql");
const FOURTH_READINGS: &str = include_str!("../../fixtures/log-4.json");
const FIFTH_LOG: &str = include_str!("../../fixtures/log-5.sql");
const FIFTH_READINGS: &str = include_str!("../../fixtures/log-5.json");
const SIXTH_LOG: &str = include_str!("../../fixtures/log-6.sql");
const SIXTH_READINGS: &str = include_str!("../../fixtures/log-6.json");
const SEVENTH_LOG: &str = include_str!("../../fixtures/log-7.sql");
const SEVENTH_READINGS: &str = include_str!("../../fixtures/log-7.json");
const LAST_EVENT: &str = "/v1/events?order=desc&limit=1";
const SNAPSHOT: u64 = 57;

/// Runs SQL, and returns the numbers that it selects.
fn run(database: &str, statements: &str) -> Vec<i64> {
    sql(&format!("{database}?mode=rwc"), statements).iter().map(|it| it.parse().unwrap()).collect()
}

fn sqlite_with(statements: &str) -> (TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let database = sqlite(folder.path());
    run(&database, statements);
    (folder, database)
}

/// Starts on a stored log, and checks that its last moment reads as it did when it was written.
#[track_caller]
fn assert_reads((folder, database): (TempDir, String), readings: &str) -> Service {
    let readings: Map<String, Value> = serde_json::from_str(readings).unwrap();
    let last = &readings[LAST_EVENT]["items"][0];
    let service = Service::on(folder, database, &["--manual"]);
    for (path, reading) in &readings {
        let seq = last["seq"].as_u64().unwrap();
        let path = match path.as_str() {
            LAST_EVENT => format!("/v1/events?after={}&limit=1", seq - 1),
            // The start has moved the log on to today's defaults, which these two show.
            "/v1/queues" | "/v1/config" => format!("{path}?at={seq}"),
            _ => path.clone(),
        };
        let mut reading = reading.clone();
        if path.starts_with("/v1/events") {
            reading.as_object_mut().unwrap().remove("next");
        }
        assert_has(&service.get(&path), reading);
    }
    service
}

/// The first stored log, once a start has rebuilt its snapshot in today's format, after `change`.
fn with_snapshot_after(change: &str) -> (TempDir, String) {
    let (folder, database) = sqlite_with(LOG);
    let service = Service::on(tempfile::tempdir().unwrap(), database.clone(), &["--manual"]);
    eventually("the snapshot", || service.log().contains("rebuilt the snapshots").then_some(()));
    drop(service);
    run(&database, change);
    (folder, database)
}

#[track_caller]
fn assert_reads_after(change: &str) -> Service {
    assert_reads(with_snapshot_after(change), READINGS)
}

#[track_caller]
fn assert_refuses_after(change: &str, seq: u64, cause: &str) {
    let (_folder, database) = with_snapshot_after(change);
    let message = serve_failure(&database);
    assert!(message.contains(&format!("event {seq}: ")) && message.contains(cause), "{message}");
}

#[test]
fn every_stored_log_reads_the_same_with_and_without_its_snapshot() {
    for (log, readings) in [
        (LOG, READINGS),
        (SECOND_LOG, SECOND_READINGS),
        (THIRD_LOG, THIRD_READINGS),
        (FOURTH_LOG, FOURTH_READINGS),
        (FIFTH_LOG, FIFTH_READINGS),
        (SIXTH_LOG, SIXTH_READINGS),
        (SEVENTH_LOG, SEVENTH_READINGS),
    ] {
        for change in ["", "DELETE FROM snapshots"] {
            let mut service = assert_reads(sqlite_with(&format!("{log}{change}")), readings);
            for record in service.items("/v1/preemptions") {
                let claim = record["claim"].as_str().unwrap();
                assert!(service.items(&format!("/v1/preemptions?claim={claim}")).contains(&record));
            }
            service.register("today", "root.a");
            service.plan();
            service.restart();
            assert_eq!(service.get("/v1/apps/today")["queue"], "root.a");
            service.assert_verifies();
        }
    }
}

#[test]
fn every_stored_log_is_verified_and_copied_without_being_migrated() {
    for log in [LOG, SECOND_LOG, THIRD_LOG, FOURTH_LOG, FIFTH_LOG, SIXTH_LOG, SEVENTH_LOG] {
        let (_folder, stored) = sqlite_with(log);
        let migrations = || run(&stored, "SELECT version FROM _sqlx_migrations");
        let before = migrations();
        let target = tempfile::tempdir().unwrap();
        let copied = database(target.path());
        let verdict = json_output(evenhand().args(["verify", "--thorough", "--database", &stored]));
        assert_eq!(verdict["choices"]["proven"], verdict["preemptions"], "{verdict}");
        output(evenhand().args(["copy", "--from", &stored, "--to", &copied]));
        output(evenhand().args(["verify", "--database", &copied]));
        assert_eq!(migrations(), before);
    }
}

#[test]
fn a_plan_that_was_logged_without_a_count_lists_and_counts_its_blocked_requests() {
    let service = assert_reads(sqlite_with(SECOND_LOG), SECOND_READINGS);
    let plans = service.items("/v1/plans");
    assert!(plans.iter().any(|plan| plan["blocked_count"] != 0));
    for plan in plans {
        let all = service.items(&format!("/v1/plans/{}/blocked", text(&plan["id"])));
        assert_eq!((list(&plan["blocked"]), &plan["blocked_count"]), (&all[..], &json!(all.len())));
    }
}

#[test]
fn the_first_start_on_an_old_log_moves_it_to_the_new_defaults_once_and_says_so() {
    let mut service = assert_reads(sqlite_with(LOG), READINGS);
    let moved = service.events().pop().unwrap();
    let defaults = json!({"floor": "auto", "fair_share_threshold": 1, "max_master_share": 0.5});
    assert_has(&moved, json!({"type": "configured", "data": {"defaults": defaults}}));
    let seq = moved["seq"].as_u64().unwrap();
    let root_at = |seq: u64| service.get(&format!("/v1/queues?at={seq}"))["items"][0].clone();
    assert_has(&root_at(seq - 1), json!({"floor": "app", "max_master_share": 1}));
    assert_has(&root_at(seq), json!({"floor": "auto", "max_master_share": 0.5}));
    for record in service.items("/v1/preemptions") {
        let path = format!("/v1/preemptions/{}/verification", record["id"].as_str().unwrap());
        assert_has(&service.get(&path), json!({"verified": true}));
    }

    service.restart();
    assert_eq!(service.events().pop().unwrap(), moved);
    assert_eq!(service.log().matches("earlier release's defaults").count(), 1);
}

#[test]
fn an_empty_log_begins_with_the_defaults() {
    let service = Service::manual();
    let first = json!([{"type": "configured", "data": {"defaults": {"patience": 0.1}}}]);
    assert_has(&json!(service.events()), first);
    assert!(!service.log().contains("earlier release"));
}

#[test]
fn a_start_does_not_read_the_events_before_its_snapshot() {
    let service = assert_reads_after("UPDATE events SET data = '' WHERE seq = 2");
    assert!(!service.log().contains("passed over"), "{}", service.log());
}

#[test]
fn an_unsound_snapshot_is_passed_over_with_a_warning() {
    let set = |data| format!("UPDATE snapshots SET data = {data}");
    for (change, cause) in [
        (set("replace(data, 'greedy', 'grxxdy')"), "part 1: its checksum does not match"),
        (set("CAST(x'ff' AS TEXT) WHERE part = 1"), "part 1"),
        (set("'{' WHERE part = 0"), "its seal cannot be read"),
        (set("'{\"format\": 99}' WHERE part = 0"), "it has format 99"),
        (set("json_set(data, '$.hash', 'other') WHERE part = 0"), "not that of the event"),
        ("DELETE FROM snapshots WHERE part = 1".into(), "part 1: it is missing"),
    ] {
        let log = assert_reads_after(&change).log();
        let warning = format!("the snapshot at event {SNAPSHOT} is passed over");
        assert!(log.contains(&warning) && log.contains(cause), "{change}: {log}");
    }
}

#[test]
fn a_damaged_log_stops_the_start_with_the_event_and_the_cause() {
    let seq = SNAPSHOT + 1;
    let edit = format!("UPDATE events SET actor = 'other' WHERE seq = {seq}");
    assert_refuses_after(&edit, seq, "its hash does not match");
    assert_refuses_after(&format!("DELETE FROM events WHERE seq = {seq}"), seq, "it is missing");
    assert_refuses_after("DELETE FROM events WHERE seq >= 10", 10, "the log has been cut");
}

#[test]
fn a_log_from_a_newer_release_stops_the_start() {
    use sha2::{Digest, Sha256};

    let before = "0".repeat(64);
    for (kind, version) in [("not_invented_yet", 1), ("clock_advanced", 99)] {
        let hash =
            hex::encode(Sha256::digest(format!("{before}\n1\n0\n{kind}\n{version}\na\n{{}}")));
        let change = format!(
            "DELETE FROM snapshots; DELETE FROM events; INSERT INTO events VALUES
             (1, 0, '{kind}', {version}, 'a', '{{}}', '{before}', '{hash}', NULL, NULL)"
        );
        assert_refuses_after(&change, 1, "it needs a newer release");
    }
}

#[test]
fn snapshots_come_in_parts_are_thinned_and_stand_in_for_each_other() {
    let (folder, database) = sqlite_with("");
    let mut service = Service::on(folder, database, &["--manual", "--snapshot-every", "10"]);
    run(&service.database, "INSERT INTO snapshots VALUES (3, 1, 'never completed')");
    let request = json!({"resources": {"gpu": 1}, "count": 1, "payload": "x".repeat(60_000)});
    for round in 1..=4 {
        service.register(&format!("app{round}"), "root.default");
        // The first round also has the event that records the defaults.
        for n in 1..10 - u32::from(round == 1) {
            service.put(&format!("/v1/apps/app{round}/requests/r{n}"), request.clone());
        }
        let taken = || service.log().matches("took a snapshot").count();
        eventually("a snapshot", || (taken() == round).then_some(()));
    }
    let select = |sql| run(&service.database, sql);
    assert_eq!(select("SELECT DISTINCT seq FROM snapshots ORDER BY seq"), [30, 40]);
    assert!(select("SELECT max(part) FROM snapshots WHERE seq = 30")[0] > 1);

    let apps = service.items("/v1/apps");
    select("DELETE FROM snapshots WHERE seq = 40 AND part = 2; DELETE FROM events WHERE seq = 5");
    service.restart();
    assert_eq!(service.items("/v1/apps"), apps);
    assert_eq!(service.log().matches("passed over").count(), 1, "{}", service.log());
}

#[test]
fn a_preemption_under_way_is_carried_on_from_a_snapshot() {
    let mut service = Service::with(&["--manual", "--snapshot-every", "1"]);
    service.contend(clusters::config());
    service.plan();
    let taken = format!("seq={}", service.events().len());
    eventually("a snapshot", || service.log().contains(&taken).then_some(()));
    service.restart();
    service.advance("15s");
    service.plan();
    assert_has(&service.get("/v1/preemptions"), json!({"items": [{"outcome": "killing"}]}));
    assert!(!service.log().contains("passed over"), "{}", service.log());
}
