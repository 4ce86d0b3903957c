//! Filling the tables of results and usage from a log that is older than they are.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::external::postgres::Postgres;
use crate::support::fixtures::usage::two_days_of_work;
use crate::support::{
    Api, Service, assert_says, database, evenhand, eventually, failure, output, sql,
};

/// What a leader of an earlier release leaves.
const EMPTY: &str = "DELETE FROM app_results; DELETE FROM app_queues; DELETE FROM meters; \
                     DELETE FROM meter_readings; UPDATE backfill SET seq = 0";

fn readings(api: &Api) -> [Value; 3] {
    let reports = ["group_by=day", "from=2100-01-02T02:30:00Z"];
    let [days, part] = reports.map(|query| api.get(&format!("/v1/reports/usage?{query}")));
    [days, part, api.get("/v1/apps?result=failed&queue=root.a")]
}

/// Cancels a new app, and then takes its rows out, as if an earlier release had logged it.
fn finish_as_an_earlier_release(service: &Service) {
    let before = service.events().len();
    service.put("/v1/apps/late", json!({"queue": "root.a", "user": "cy"}));
    service.delete("/v1/apps/late");
    let tables = ["app_results", "app_queues", "meters", "meter_readings"];
    let deletes = tables.map(|table| format!("DELETE FROM {table} WHERE seq > {before};"));
    sql(&service.database, &format!("{} UPDATE backfill SET seq = {before}", deletes.concat()));
}

#[test]
fn a_start_fills_the_tables_from_where_they_stop() {
    let mut service = two_days_of_work();
    finish_as_an_earlier_release(&service);
    service.assert_verifies();
    service.restart();
    assert_eq!(service.get("/v1/apps/late")["cancelled_by"], "anonymous");
    let wanted = readings(&service);

    sql(&service.database, EMPTY);
    service.restart();
    assert_eq!(readings(&service), wanted);
    service.assert_verifies();
    service.restart();
    assert_eq!(service.log().matches("filling the tables").count(), 2, "{}", service.log());
}

#[test]
fn a_copy_has_the_tables_though_its_source_or_its_earlier_part_lacks_them() {
    let service = two_days_of_work();
    let folder = tempfile::tempdir().unwrap();
    let target = database(folder.path());
    let copy = || output(evenhand().args(["copy", "--from", &service.database, "--to", &target]));
    copy();
    service.advance("1d");
    let wanted = readings(&service);
    sql(&service.database, EMPTY);
    sql(&target, EMPTY);
    copy();
    let copied = Service::on(folder, target, &["--manual"]);
    assert_eq!(readings(&copied), wanted);
    assert!(!copied.log().contains("filling"), "{}", copied.log());
}

#[test]
fn verify_finds_a_changed_bill_or_result() {
    for (table, change) in [
        ("meters", r#"UPDATE meters SET record = replace(record, '"held":2', '"held":1')"#),
        ("meter_readings", "DELETE FROM meter_readings WHERE app_user = 'ana'"),
        ("app_results", "UPDATE app_results SET result = 'succeeded'"),
        ("app_queues", "INSERT INTO app_queues SELECT 'root.b', seq FROM app_results"),
    ] {
        let service = two_days_of_work();
        sql(&service.database, change);
        let said = failure(evenhand().args(["verify", "--database", &service.database]));
        assert_says(&said, &[&format!("audit table {table} ")]);
    }
}

#[test]
#[ignore = "needs Postgres"]
fn standbys_fill_the_tables_at_once_while_the_leader_goes_on() {
    Postgres::require();
    let leader = two_days_of_work();
    let wanted = readings(&leader);
    sql(&leader.database, EMPTY);
    let url = &leader.database;
    let start = || Service::start(tempfile::tempdir().unwrap(), url.clone(), &["--manual"]);
    let standbys = std::thread::scope(|scope| {
        [scope.spawn(start), scope.spawn(start)].map(|starting| starting.join().unwrap())
    });
    standbys.iter().for_each(|standby| assert_eq!(readings(standby), wanted));

    standbys.iter().for_each(|standby| standby.process.signal(Signal::STOP));
    finish_as_an_earlier_release(&leader);
    standbys.iter().for_each(|standby| standby.process.signal(Signal::CONT));
    eventually("the late app", || standbys[0].items("/v1/apps?result=cancelled").pop());
    leader.advance("1d");
    assert!(leader.leads());
    leader.assert_verifies();
}
