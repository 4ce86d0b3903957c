//! A log that is replayed under its own configuration gives what happened.

use serde_json::json;

use super::Folder;
use crate::support::fixtures::clusters::{container, report};
use crate::support::{Service, assert_has, sql, sqlite};

/// One node of 4 GPUs, of which `root.b` gets `gpus` without delay.
fn guaranteeing(gpus: u32) -> Service {
    let service = Service::manual();
    let root = json!({"min_share_timeout": "0s", "grace": "0s", "patience": 0});
    let queues = json!({"root": root, "root.a": {}, "root.b": {"min": {"gpu": gpus}}});
    service.put("/v1/config", json!({"queues": queues}));
    service.heartbeat("n1", &[]);
    service
}

/// `long` runs for 100 s, 50 s and 30 s, and each time loses the node to a job of `root.b`.
fn preempted_three_times() -> Service {
    let service = guaranteeing(4);
    service.register("long", "root.a");
    let request = json!({"resources": {"gpu": 4}, "count": 1, "requeue": true});
    service.put("/v1/apps/long/requests/main", request);
    for (urgent, after) in [("first", "100s"), ("second", "50s"), ("third", "30s")] {
        let victim = service.place().remove(0);
        service.heartbeat("n1", &[container(&victim, "long", 4)]);
        service.advance(after);
        service.register(urgent, "root.b");
        service.ask(urgent, 1, 4);
        service.plan();
        service.plan();
        service.exited("n1", &victim, 137);
        let claimant = service.place().remove(0);
        service.advance("10s");
        service.exited("n1", &claimant, 0);
    }
    service
}

#[test]
fn a_job_that_was_cancelled_or_never_ended_is_preempted_as_often_as_it_was() {
    for (is_cancelled, end) in [(true, 210), (false, 211)] {
        let service = preempted_three_times();
        if is_cancelled {
            service.delete("/v1/apps/long");
        }
        let recorded = json!({"jobs": 4, "preemptions": 3, "wait_seconds": {"longest": 20}});
        let wanted = json!({
            "preemptions": 3, "unfinished": 0, "seconds": end, "violations": 0,
            "work_lost": {"gpu": 4 * 180}, "recorded": recorded,
        });
        assert_has(&Folder::with("").figures(&service.database), wanted);

        let roomy =
            Folder::with("").written(&format!("{} --nodes 2", service.database), "--timeline");
        assert_eq!(roomy[1], format!("long,root.a,0,4,0,0,{end},node-1,cancelled,,"));
    }
}

#[test]
fn a_job_that_never_started_waits_again_until_it_is_cancelled() {
    let service = Service::manual();
    service.heartbeat("n1", &[]);
    for app in ["runs", "waits"] {
        service.register(app, "root.default");
        service.ask(app, 1, 4);
    }
    let running = service.place().remove(0);
    service.advance("20s");
    service.delete("/v1/apps/waits");
    service.advance("20s");
    service.exited("n1", &running, 0);
    let timeline = Folder::with("").written(&service.database, "--timeline");
    assert_eq!(timeline[2], "waits,root.default,0,4,0,,20,,cancelled,,");
}

#[test]
fn a_job_that_is_cancelled_as_it_runs_does_not_end_earlier_on_more_nodes() {
    let service = preempted_three_times();
    let last = service.place().remove(0);
    service.heartbeat("n1", &[container(&last, "long", 4)]);
    service.advance("100s");
    service.delete("/v1/apps/long");
    service.exited("n1", &last, 137);
    assert_has(&Folder::with("").figures(&service.database), json!({"preemptions": 3}));
    let roomy = Folder::with("").written(&format!("{} --nodes 2", service.database), "--timeline");
    assert_eq!(roomy[1], "long,root.a,0,4,0,0,310,node-1,cancelled,,");
}

#[test]
fn units_that_were_given_up_wait_until_they_were() {
    let service = Service::manual();
    service.heartbeat("n1", &[]);
    service.register("etl", "root.default");
    service.ask("etl", 3, 4);
    let running = service.place().remove(0);
    service.advance("10s");
    service.ask("etl", 2, 4);
    service.advance("10s");
    service.delete("/v1/apps/etl/requests/main");
    service.advance("10s");
    service.exited("n1", &running, 0);
    let wanted = [
        "etl,root.default,0,4,0,0,30,node-1,finished,,",
        "etl,root.default,1,4,0,,20,,cancelled,,",
        "etl,root.default,2,4,0,,10,,cancelled,,",
    ];
    assert_eq!(Folder::with("").written(&service.database, "--timeline")[1..], wanted);
}

fn ask_elastic(service: &Service, count: u32, min_count: u32) {
    service.register("train", "root.a");
    let request =
        json!({"resources": {"gpu": 1}, "count": count, "min_count": min_count, "requeue": true});
    service.put("/v1/apps/train/requests/main", request);
}

/// Reports that some containers of `train` run and others have exited with `code`.
fn report_train(service: &Service, running: &[String], exited: &[String], code: i32) {
    let running: Vec<_> = running.iter().map(|id| container(id, "train", 1)).collect();
    let mut report = report(&running);
    report["exited"] = exited.iter().map(|id| json!({"id": id, "exit_code": code})).collect();
    service.post("/v1/nodes/n1/heartbeat", report);
}

#[test]
fn an_elastic_unit_is_preempted_with_its_gang_and_keeps_its_own_length() {
    let service = guaranteeing(3);
    ask_elastic(&service, 3, 2);
    let victims = service.place();
    report_train(&service, &victims, &[], 0);
    service.advance("100s");
    service.register("urgent", "root.b");
    service.ask("urgent", 1, 3);
    service.plan();
    service.plan();
    report_train(&service, &[], &victims, 137);
    let claimant = service.place().remove(0);
    service.advance("10s");
    service.exited("n1", &claimant, 0);
    let again = service.place();
    service.advance("150s");
    report_train(&service, &again[..2], &again[2..], 0);
    service.advance("50s");
    report_train(&service, &[], &again[..2], 0);

    let wanted = json!({"preemptions": 3, "seconds": 310, "recorded": {"preemptions": 3}});
    assert_has(&Folder::with("").figures(&service.database), wanted);
    let timeline = Folder::with("").written(&service.database, "--timeline");
    assert_eq!(timeline[6], "train,root.a,2,1,100,110,260,node-1,finished,,");
}

#[test]
fn an_elastic_unit_that_never_had_room_lasts_as_long_as_the_members() {
    let service = guaranteeing(0);
    ask_elastic(&service, 5, 4);
    let members = service.place();
    service.advance("100s");
    report_train(&service, &[], &members, 0);
    service.advance("1h");
    service.delete("/v1/apps/train");
    let fifth = |flags: &str| {
        Folder::with("").written(&format!("{}{flags}", service.database), "--timeline").remove(5)
    };
    assert_eq!(fifth(""), "train,root.a,4,1,0,,100,,unneeded,,");
    assert_eq!(fifth(" --nodes 2"), "train,root.a,4,1,0,0,100,node-2,finished,,");
}

#[test]
fn an_id_that_was_registered_twice_is_not_cancelled_when_its_first_app_was() {
    let folder = tempfile::tempdir().unwrap();
    let stored = sqlite(folder.path());
    sql(&format!("{stored}?mode=rwc"), include_str!("../../../fixtures/reused-app-id.sql"));
    let service = Service::on(folder, stored, &["--manual"]);
    service.advance("10s");
    service.ask("twice", 1, 4);
    service.ask("other", 1, 4);
    service.advance("10s");
    service.register("last", "root.default");
    let wanted = json!({"jobs": 2, "unfinished": 0, "seconds": 21});
    assert_has(&Folder::with("").figures(&service.database), wanted);
}
