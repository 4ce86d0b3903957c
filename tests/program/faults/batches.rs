//! Writes that meet in one batch, and writes that the database refuses.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{self, container, idle, report};
use crate::support::{
    RawConnection, Service, assert_has, assert_metrics, database, evenhand, pluck, sql, sqlite,
    text, with_commits_blocked,
};

/// Sends the calls in their order while the writer is busy, so that it takes them as one batch.
fn in_one_batch<const N: usize>(service: &Service, calls: [(&str, Value); N]) -> [(u16, Value); N] {
    let send = |call: &str, body: &Value| {
        let connection = RawConnection::to(&service.url).unwrap().send(call, body).unwrap();
        std::thread::sleep(Duration::from_millis(150));
        connection
    };
    let (first, connections) = with_commits_blocked(service, || {
        let first = send("POST /v1/clock", &json!({"advance": "1ms"}));
        (first, calls.map(|(call, body)| send(call, &body)))
    });
    first.reply().unwrap();
    connections.map(|connection| connection.reply().unwrap())
}

/// Makes the database refuse the rows of `table` for which `condition` holds.
fn refuse(service: &Service, table: &str, condition: &str) {
    let trigger = format!("CREATE TRIGGER refuse BEFORE INSERT ON {table} FOR EACH ROW");
    let statements = if service.database.starts_with("sqlite:") {
        format!("{trigger} WHEN {condition} BEGIN SELECT RAISE(ABORT, 'not here'); END")
    } else {
        format!(
            "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN RAISE unique_violation USING MESSAGE = ''not here''; END';
             {trigger} WHEN ({condition}) EXECUTE FUNCTION refuse()"
        )
    };
    sql(&service.database, &statements);
}

#[test]
fn an_id_stays_used_in_the_batch_in_which_its_app_leaves_memory() {
    let service = idle();
    service.heartbeat("n1", &[container("c", "etl", 1)]);
    service.delete("/v1/apps/etl");
    let [_, (status, _), (_, orders)] = in_one_batch(
        &service,
        [
            ("POST /v1/nodes/n1/heartbeat", report(&[])),
            ("PUT /v1/apps/etl", json!({"queue": "root.a"})),
            ("POST /v1/nodes/n2/heartbeat", report(&[container("late", "etl", 1)])),
        ],
    );
    assert_eq!(status, 409);
    assert_has(&orders, json!({"kill": [{"id": "late", "cause": "app_finished"}]}));
}

#[test]
fn a_log_in_which_an_id_was_registered_twice_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let (stored, database) = (sqlite(folder.path()), database(folder.path()));
    sql(&format!("{stored}?mode=rwc"), include_str!("../../fixtures/reused-app-id.sql"));
    if database != stored {
        let copy = evenhand().args(["copy", "--from", &stored, "--to", &database]).output();
        assert!(copy.as_ref().unwrap().status.success(), "{copy:?}");
    }
    let service = Service::on(folder, database, &["--manual"]);

    // The node's expiry ends the second app's last container, and so finishes it.
    service.advance("1d");
    service.plan();
    assert!(service.items("/v1/nodes").is_empty());
    assert_has(&service.get("/v1/apps/twice"), json!({"user": "second", "state": "finished"}));
    assert_has(&service.get("/v1/apps/twice?at=7"), json!({"user": "first", "state": "finished"}));
    let finished = service.items("/v1/apps?finished=true");
    assert_eq!(pluck(&finished, "/user"), json!(["first", "second"]));
    service.call("PUT /v1/apps/twice", &json!({"queue": "root.default"})).problem(409);
    service.assert_verifies();
}

#[test]
fn a_write_that_the_database_refuses_fails_alone() {
    let service = idle();
    refuse(&service, "events", "NEW.app = 'cursed'");
    let app = json!({"queue": "root.a"});
    let replies = in_one_batch(
        &service,
        [
            ("PUT /v1/apps/before", app.clone()),
            ("PUT /v1/apps/cursed", app.clone()),
            ("POST /v1/apps", json!({"id": "after", "app": app})),
            ("POST /v1/nodes/n2/heartbeat", report(&[])),
        ],
    );
    assert_eq!(replies.map(|(status, _)| status), [200, 500, 200, 200]);
    assert_eq!(pluck(&service.items("/v1/apps"), "/id"), json!(["etl", "before", "after"]));
    assert_metrics(&service, &[("failed_writes_total", 1.0), ("failed_cycles_total", 0.0)]);
    let log = service.log();
    assert!(log.contains("not here") && !log.contains("writes are refused"), "{log}");
    service.assert_verifies();
}

#[test]
fn a_cycle_that_fails_shows_in_the_probe_and_the_metrics_until_one_succeeds() {
    let service = idle();
    service.ask("etl", 1, 1);
    refuse(&service, "events", "NEW.type = 'container_placed'");
    service.unlogged(|| service.call("POST /v1/plans", &json!({})).problem(500));
    let problem = service.send("GET /healthz", &[], "").problem(503);
    assert!(text(&problem["detail"]).contains("the last cycle failed"), "{problem}");
    assert_metrics(&service, &[("failed_cycles_total", 1.0), ("last_cycle_failed", 1.0)]);

    service.delete("/v1/apps/etl");
    service.plan();
    assert_eq!(service.send("GET /healthz", &[], "").status, 200);
    assert_metrics(&service, &[("failed_cycles_total", 1.0), ("last_cycle_failed", 0.0)]);
}

#[test]
fn a_queue_that_is_removed_while_an_app_waits_is_not_made_again() {
    let service = Service::manual();
    let mut config = clusters::config();
    config["placement"] = json!([{"rule": "specified"}, {"rule": "default", "queue": "a"}]);
    service.put("/v1/config", config.clone());
    config["queues"].as_object_mut().unwrap().remove("root.b");
    let [_, (_, put), (_, posted)] = in_one_batch(
        &service,
        [
            ("PUT /v1/config", config),
            ("PUT /v1/apps/late", json!({"queue": "b"})),
            ("POST /v1/apps", json!({"app": {"queue": "b"}})),
        ],
    );
    assert_eq!([&put["queue"], &posted["queue"]], ["root.a", "root.a"]);
    assert_eq!(service.logged("queue_made"), json!([]));
}
