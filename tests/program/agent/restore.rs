//! Jobs that a service restored from a backup has never heard of.

use std::fs;

use serde_json::{Value, json};

use crate::support::fixtures::agents::{AgentFixture, ONE_GPU, is_running};
use crate::support::{Service, assert_has, eventually, sql, sqlite, time};

#[test]
fn a_job_started_since_the_backup_is_adopted() {
    let folder = tempfile::tempdir().unwrap();
    let (log, database) = (folder.path().join("log.db"), sqlite(folder.path()));
    let mut fixture =
        AgentFixture::with_service(Service::on(folder, database.clone(), &["--cycle", "20ms"]));
    let _agent = fixture.agent("n1");
    let backup = fixture.path("backup.db");
    sql(&database, &format!("VACUUM INTO '{}'", backup.display()));
    let before = jiff::Timestamp::now();
    let app = fixture.submit(ONE_GPU, "echo $$ > pid; hold go; exit 3");
    let (pid, after) = (fixture.await_line("pid"), jiff::Timestamp::now());

    fixture.service.process.kill();
    fs::copy(backup, &log).unwrap();
    for suffix in ["db-wal", "db-shm"] {
        fs::remove_file(log.with_extension(suffix)).unwrap();
    }
    fixture.service.restart_in_place();
    let is_news = |event: &Value| event["data"]["container"].is_string();
    let adoption = eventually("an adoption", || fixture.service.events().into_iter().find(is_news));
    let data = json!({"app": app, "resources": {"gpu": 1}});
    assert_has(&adoption, json!({"type": "container_adopted", "data": data}));
    let started_at = time(&adoption["data"]["started_at"]);
    assert!(before < started_at && started_at < after, "{adoption}");

    fixture.service.register(&app, "root.default");
    assert!(is_running(&pid));
    fixture.touch("go");
    assert_has(&fixture.ended(&app, 1)[0], json!({"cause": "exited", "exit_code": 3}));
}
