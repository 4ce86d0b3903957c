//! The history of one app.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{self, container, greedy};
use crate::support::{Service, assert_has, pluck, text};

/// `starving` is blocked by a protected queue, then preempts `greedy`, runs, and is deleted.
fn played() -> (Service, Value) {
    let service = Service::manual();
    let mut config = clusters::config();
    config["queues"]["root.a"]["preemptable"] = json!(false);
    service.contend(config);
    service.plan();
    service.put("/v1/config", clusters::config());
    let record = service.plan()["preemptions"][0].clone();
    service.advance("15s");
    service.plan();
    let mut left = greedy().to_vec();
    left.retain(|it| it["id"] != record["victim"]["container"]);
    service.heartbeat("n1", &left);
    let placed = container(&service.place()[0], "starving", 2);
    service.heartbeat("n1", &[left[0].clone(), placed]);
    service.delete("/v1/apps/starving");
    service.heartbeat("n1", &left);
    (service, record)
}

#[track_caller]
fn told<'a>(story: &'a [Value], kind: &str, words: &str) -> &'a Value {
    let episode = story.iter().find(|it| it["type"] == kind).expect(kind);
    assert!(text(&episode["text"]).contains(words), "{episode}");
    episode
}

#[test]
fn a_finished_claimant_is_told_why_it_waited_and_whom_it_preempted() {
    let (service, record) = played();
    let story = service.items("/v1/apps/starving/history");
    let steps = [
        ("app_registered", "registered in root.b"),
        ("request_made", "1 container of 2 GPUs, as request main"),
        ("request_blocked", "were protected"),
        ("claim_made", "room on n1 for request main, from 1 victim"),
        ("victim_warned", "of greedy on n1 was chosen to make room. It was killed."),
        ("claim_due", "ran out"),
        ("container_placed", "which met its claim"),
        ("container_started", "on n1 started"),
        ("app_finished", "deleted"),
        ("container_ended", "ended with the app"),
    ];
    assert!(steps.map(|(kind, words)| told(&story, kind, words)["seq"].as_u64()).is_sorted());
    let wanted = json!({
        "seq": record["seq"], "at": record["decided_at"], "preemption": record["id"],
        "container": record["victim"]["container"], "victim_app": "greedy", "claimant_app": null,
    });
    assert_has(told(&story, "victim_warned", text(&record["reason"]["text"])), wanted);
}

#[test]
fn a_victim_is_told_by_whom_at_every_step() {
    let (service, record) = played();
    let story = service.items("/v1/apps/greedy/history");
    assert_eq!(told(&story, "container_adopted", "2 GPUs")["preemption"], Value::Null);
    for (kind, words) in [
        ("victim_warned", text(&record["reason"]["text"])),
        ("kill_ordered", "ordered killed to make room for starving."),
        ("container_ended", "preempted to make room for starving."),
    ] {
        let wanted = json!({"preemption": record["id"], "claimant_app": "starving", "node": "n1"});
        assert_has(told(&story, kind, words), wanted);
    }
    assert_eq!(pluck(&story, "/seq"), pluck(&service.items("/v1/events?app=greedy"), "/seq"));
    service.send("GET /v1/apps/nobody/history", &[], "").problem(404);
}

#[test]
fn pages_of_any_size_add_up_to_the_story() {
    let (service, _) = played();
    for app in ["starving", "greedy"] {
        let path = format!("/v1/apps/{app}/history");
        let whole = service.items(&path);
        for limit in [1, 2, 5] {
            assert_eq!(service.items(&format!("{path}?limit={limit}")), whole);
            let newest_first = service.items(&format!("{path}?limit={limit}&order=desc"));
            assert!(newest_first.iter().rev().eq(&whole), "{app} by {limit}");
        }
    }
}
