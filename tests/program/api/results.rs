//! The result of an app, and the counts of its units.

use serde_json::{Value, json};

use crate::support::fixtures::gangs::{gang, with_queues};
use crate::support::{Service, assert_has, assert_says, client_command, list, output};

/// Plays `steps` on the app `job`, which has one request, and returns the app. `run` starts what
/// fits on `n1`, `1=7` has unit 1 exit with 7, and `1=none` has it vanish with no code.
fn play(finish_when_done: bool, request: Value, steps: &str) -> (Service, Value) {
    let service = with_queues(json!({}), json!({}), &["n1"]);
    let app = json!({"queue": "root.a", "finish_when_done": finish_when_done});
    service.post("/v1/apps", json!({"id": "job", "app": app, "requests": {"main": request}}));
    for step in steps.split(' ') {
        match step {
            "run" => {
                service.plan();
                service.obey(&["n1"]);
            }
            "grace" => {
                service.advance("1m");
                service.plan();
                service.see_through(&["n1"]);
            }
            "lose" => {
                service.delete("/v1/nodes/n1");
                service.heartbeat("n1", &[]);
            }
            "withdraw" => _ = service.delete("/v1/apps/job/requests/main"),
            "delete" => _ = service.delete("/v1/apps/job"),
            _ => end_unit(&service, step.split_once('=').unwrap()),
        }
    }
    let app = service.get("/v1/apps/job");
    (service, app)
}

fn end_unit(service: &Service, (index, how): (&str, &str)) {
    let live = service.items("/v1/apps/job/containers");
    let (ending, staying): (Vec<_>, Vec<_>) =
        live.iter().partition(|it| it["index"] == index.parse::<u32>().unwrap());
    let id = ending[0]["id"].as_str().unwrap();
    if how == "release" {
        service.delete(&format!("/v1/containers/{id}"));
    }
    let staying: Value = staying.iter().map(|it| json!({"id": it["id"]})).collect();
    let exited = json!([{"id": id, "exit_code": how.parse::<i32>().ok()}]);
    let report = json!({"capacity": {"gpu": 4}, "containers": staying, "exited": exited});
    service.post("/v1/nodes/n1/heartbeat", report);
}

fn array(count: u32, gpus: u32, requeue: bool) -> Value {
    json!({"resources": {"gpu": gpus}, "count": count, "requeue": requeue})
}

/// `counts` are those that succeeded, failed, were cancelled, never started and are unknown.
#[track_caller]
fn assert_ends(
    finish_when_done: bool,
    request: Value,
    steps: &str,
    result: &str,
    counts: [u32; 5],
) {
    let (service, app) = play(finish_when_done, request, steps);
    let names = ["succeeded", "failed", "cancelled", "never_started", "unknown"];
    let by = (result == "cancelled" && steps.ends_with("delete")).then_some("anonymous");
    let units: Value = names.into_iter().zip(counts).collect();
    let wanted = json!({"result": result, "cancelled_by": by, "units": units});
    assert_has(&app, wanted.clone());
    // Containers that end after their app change nothing.
    service.obey(&["n1"]);
    assert_has(&service.get("/v1/apps?finished=true")["items"][0], wanted);
}

#[test]
fn a_job_succeeds_only_if_all_of_its_units_do() {
    let ends = |request, steps, result, counts| assert_ends(true, request, steps, result, counts);
    ends(array(2, 1, true), "run 0=0 1=0", "succeeded", [2, 0, 0, 0, 0]);
    ends(array(3, 1, true), "run 0=0 1=7 2=none", "failed", [1, 2, 0, 0, 0]);
    ends(array(1, 1, true), "run lose run 0=0", "succeeded", [1, 0, 0, 0, 0]);
    ends(array(1, 1, false), "run lose", "failed", [0, 1, 0, 0, 0]);
    ends(array(2, 1, true), "run 0=release 1=0", "cancelled", [1, 0, 1, 0, 0]);
    ends(array(2, 4, true), "run 0=0 withdraw", "cancelled", [1, 0, 0, 1, 0]);
    ends(array(9, 2, true), "run 0=7 run delete", "cancelled", [0, 1, 2, 6, 0]);
    ends(array(1, 1, true), "run lose delete", "cancelled", [0, 0, 1, 0, 0]);
    let limited = json!({"resources": {"gpu": 1}, "count": 1, "time_limit": "1m"});
    ends(limited, "run grace", "failed", [0, 1, 0, 0, 0]);
}

#[test]
fn deleting_an_app_that_ends_itself_cancels_it_only_if_it_was_at_work() {
    let ends = |request, steps, result, counts| assert_ends(false, request, steps, result, counts);
    ends(array(3, 1, false), "run 0=0 1=release 2=none delete", "succeeded", [1, 0, 1, 0, 1]);
    ends(array(2, 4, false), "run 0=0 withdraw delete", "succeeded", [1, 0, 0, 1, 0]);
    ends(array(2, 1, false), "run 0=0 1=7 delete", "failed", [1, 1, 0, 0, 0]);
    ends(array(2, 1, false), "run 0=0 delete", "cancelled", [1, 0, 1, 0, 0]);
    ends(array(2, 4, false), "run 0=0 delete", "cancelled", [1, 0, 0, 1, 0]);
    ends(array(1, 1, false), "withdraw delete", "cancelled", [0, 0, 0, 1, 0]);
}

#[test]
fn a_gang_is_judged_by_its_last_attempt_and_can_do_without_its_elastic_units() {
    let ends = |request, steps, result, counts| assert_ends(true, request, steps, result, counts);
    ends(gang(3, 1), "run 1=7 grace", "failed", [0, 1, 2, 0, 0]);
    ends(gang(2, 1), "run 0=1 lose run 0=0 1=0", "succeeded", [2, 0, 0, 0, 0]);
    ends(gang(2, 1), "run 0=0 lose delete", "cancelled", [0, 0, 2, 0, 0]);
    ends(gang(2, 1), "run 0=release grace", "cancelled", [0, 0, 2, 0, 0]);
    let elastic = json!({"resources": {"gpu": 1}, "count": 6, "min_count": 2});
    ends(elastic.clone(), "run 2=release 3=0 0=0 1=0", "succeeded", [3, 0, 1, 2, 0]);
    ends(elastic, "run 2=7 3=0 0=0 1=0", "failed", [3, 1, 0, 2, 0]);
}

#[test]
fn the_commands_lead_with_the_failures_and_sum_an_array_up() {
    let wave = |first: u32, codes: [u32; 4]| {
        let exits = (first..).zip(codes).map(|(index, code)| format!(" {index}={code}"));
        format!("run{}", exits.collect::<String>())
    };
    let waves = [wave(0, [0, 3, 3, 3]), wave(4, [3, 3, 3, 3]), wave(8, [0, 9, 0, 0])];
    let (service, app) = play(true, array(13, 1, true), &waves.join(" "));
    assert_has(&app, json!({"result": null, "units": {"failed": 8, "never_started": 0}}));
    let run = |args| output(&mut client_command(&service.url, args));
    assert_says(
        &run("why job"),
        &["App job in root.a so far 8 failed, 4 succeeded failed unit 1,"],
    );

    service.plan();
    end_unit(&service, ("12", "0"));
    let said = run("why job");
    let lead = "root.a result failed (13 units: 8 failed, 5 succeeded) failed unit 1,";
    assert_says(&said, &[lead, "(exit code 3)", "failed also 6-7, 9"]);
    assert!(!said.contains("exit code 0"), "{said}");
    let whole: Value = serde_json::from_str(&run("why job --json")).unwrap();
    assert_eq!(list(&whole["failed_containers"]).len(), 8);
    assert_says(&run("apps --all"), &["job root.a - failed", "8 failed, 5 succeeded"]);
}
