//! The usage report, over HTTP and from the command line.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{config, container};
use crate::support::fixtures::usage::{MIDNIGHT, two_days_of_work};
use crate::support::tokens::{TokenFile, call, get};
use crate::support::{
    Service, assert_has, assert_says, client_command, failure, list, output, pluck, text,
};

#[test]
fn work_is_split_at_the_edges_of_days_and_of_the_period_and_counts_up_to_now() {
    let service = two_days_of_work();
    let report = |query: &str| service.get(&format!("/v1/reports/usage?{query}"));
    let ana = json!({
        "key": "ana", "used_resource_hours": {"gpu": 10}, "lost_resource_hours": {"gpu": 10},
        "jobs_started": 1, "jobs_failed": 1, "jobs_succeeded": 0, "mean_wait_seconds": 3_600,
    });
    let running = json!({"key": "=bo", "used_resource_hours": {"gpu": 3}, "jobs_failed": 0});
    let totals = json!({"used_resource_hours": {"gpu": 13}, "mean_wait_seconds": 1_800});
    assert_has(&report(""), json!({"from": null, "groups": [running, ana], "totals": totals}));

    let hours = |query: &str| pluck(list(&report(query)["groups"]), "/used_resource_hours/gpu");
    assert_eq!(hours("group_by=day"), json!([4.0, 9.0]));
    assert_eq!(hours(&format!("group_by=queue&from={MIDNIGHT}")), json!([6.0, 3.0]));
    assert_eq!(hours("from=2100-01-01T23:30:00Z&to=2100-01-02T02:15:00Z"), json!([0.25, 5.5]));
    assert_eq!(hours("queue=b"), json!([3.0]));
    assert_eq!(hours(&format!("user=ana&to={MIDNIGHT}")), json!([4.0]));
    assert_eq!(hours("from=2200-01-01T00:00:00Z"), json!([]));
}

#[test]
fn the_command_prints_a_table_or_a_file_that_holds_no_formula() {
    let service = two_days_of_work();
    let run = |args| output(&mut client_command(&service.url, args));
    let table = ["USER GPU-HOURS LOST STARTED", "ana 10 10 1 0 1 0 60 min", "total 13 10 2"];
    assert_says(&run("usage"), &table);
    assert_says(&run("usage --group-by day --from 2100-01-02"), &["WAIT 2100-01-02 9 10"]);
    let file = "user,jobs_started,jobs_succeeded,jobs_failed,jobs_cancelled,mean_wait_seconds,\
                used_gpu_hours,lost_gpu_hours\n'=bo,1,0,0,0,0,3,0\nana,1,0,1,0,3600,10,10\n";
    assert_eq!(run("usage --csv"), file);
    let reply = service.send("GET /v1/reports/usage?format=csv", &[], "");
    assert_eq!((reply.header("content-type"), &*reply.text), ("text/csv; charset=utf-8", file));
    let backwards = "usage --from 2026-02-01 --to 2026-01-01";
    assert_says(&failure(&mut client_command(&service.url, backwards)), &["from:", "is after to"]);
}

#[test]
fn a_report_reads_more_meters_than_fit_a_page_and_refuses_too_many_groups() {
    let service = Service::manual();
    service.put("/v1/config", config());
    let apps: Vec<_> = (0..130).map(|number| format!("app{number}")).collect();
    for app in &apps {
        service.put(&format!("/v1/apps/{app}"), json!({"queue": "root.a", "user": app}));
    }
    let containers: Vec<_> = apps.iter().map(|app| container(app, app, 1)).collect();
    service.heartbeat("n1", &containers);
    (0..40).for_each(|_| _ = service.advance("1d"));
    let hours =
        pluck(list(&service.get("/v1/reports/usage")["groups"]), "/used_resource_hours/gpu");
    assert_eq!(hours, json!(vec![960.0; 130]));

    (0..3).for_each(|_| _ = service.advance("3650d"));
    let problem = service.call("GET /v1/reports/usage?group_by=day", &Value::Null).problem(422);
    assert_says(text(&problem["detail"]), &["more than 10000 groups"]);
}

#[test]
fn a_client_gets_its_queues_and_a_bound_one_only_its_users_work_there() {
    let file = TokenFile::new();
    let admin = file.run("--name admin --role admin");
    let auditor = file.run("--name auditor --role auditor");
    let group = file.run("--name group --role client --queue root.a --queue root.a.x");
    let ana = file.run("--name ana --role client --queue root.a --user ana");
    let service = file.serve();
    let write = |line: &str, body| call(&service, &admin, line, body).ok();
    write("PUT /v1/config", json!({"queues": {"root.a.x": {}, "root.ab": {}, "root.A": {}}}));
    let apps = [("a.x", "ana", 1), ("a.x", "bo", 2), ("ab", "ana", 4), ("A", "ana", 8)];
    let containers = apps.map(|(queue, user, gpus)| {
        let app = format!("app{gpus}");
        write(&format!("PUT /v1/apps/{app}"), json!({"queue": queue, "user": user}));
        container(&app, &app, gpus)
    });
    write(
        "POST /v1/nodes/n1/heartbeat",
        json!({"capacity": {"gpu": 16}, "containers": containers}),
    );
    write("POST /v1/clock", json!({"advance": "1h"}));

    for (token, query, hours) in [
        (&auditor, "", json!(15.0)),
        (&group, "", json!(3.0)),
        (&group, "queue=root&user=bo", json!(2.0)),
        (&group, "queue=root.ab", Value::Null),
        (&ana, "", json!(1.0)),
        (&ana, "user=ana&group_by=queue", json!(1.0)),
    ] {
        let report = get(&service, token, &format!("/v1/reports/usage?{query}")).ok();
        assert_eq!(report["totals"]["used_resource_hours"]["gpu"], hours, "{query}");
    }
    get(&service, &ana, "/v1/reports/usage?user=bo").problem(403);
}
