//! `evenhand serve`: its start, its cycle, its logs and its exit.

use serde_json::{Value, json};

use crate::support::fixtures::clusters::{self, greedy};
use crate::support::{Api, Service, assert_has, eventually, list, text};

#[test]
fn without_manual_cycles_run_by_themselves_and_there_is_no_clock_to_move() {
    let service = Service::with(&["--cycle", "20ms"]);
    let mut config = clusters::config();
    config["queues"]["root"]["grace"] = json!("50ms");
    service.contend(config);
    eventually("a kill", || list(&service.heartbeat("n1", &greedy())["kill"]).first().cloned());
    let start =
        eventually("a start", || list(&service.heartbeat("n1", &[])["start"]).first().cloned());
    assert_eq!(start["app"], "starving");
    service.call("POST /v1/clock", &json!({"advance": "1s"})).problem(404);
}

#[test]
fn the_manual_clock_starts_at_the_real_time_and_moves_only_when_told() {
    let before = jiff::Timestamp::now().as_millisecond();
    let mut service = Service::manual();
    let start = service.advance("0s");
    assert!((before..=jiff::Timestamp::now().as_millisecond()).contains(&start.as_millisecond()));
    service.restart();
    assert_eq!(service.advance("1h30m"), start + jiff::SignedDuration::from_mins(90));
}

#[test]
fn sigterm_is_a_clean_exit_that_loses_nothing() {
    let mut service = Service::with(&[]);
    service.register("etl", "root.default");
    assert_eq!(service.process.terminate().code(), Some(0), "{}", service.log());
    service.restart();
    assert_eq!(service.get("/v1/apps/etl")["queue"], "root.default");
}

#[test]
fn concurrent_writes_that_were_answered_survive_a_crash() {
    let mut service = Service::manual();
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let api = Api::at(&service.url);
            scope.spawn(move || {
                (0..20).for_each(|n| api.register(&format!("{writer}-{n}"), "root.default"))
            });
        }
    });
    service.restart();
    assert_eq!(service.items("/v1/apps").len(), 160);
}

/// The lines logged by a protected queue and then a preemption, each seen by several cycles, a dry
/// run and a restart; and the record of that preemption.
fn logged(format: &str) -> (Vec<String>, Value) {
    let mut service = Service::with(&["--manual", "--log-format", format]);
    let mut config = clusters::config();
    config["queues"]["root.a"]["preemptable"] = json!(false);
    service.contend(config);
    for _ in 0..2 {
        service.post("/v1/plans", json!({"dry_run": true}));
        service.plan();
        service.plan();
        service.put("/v1/config", clusters::config());
    }
    service.restart();
    let record = service.items("/v1/preemptions").remove(0);
    (service.log().lines().map(String::from).collect(), record)
}

#[test]
fn each_preemption_and_each_protected_queue_is_one_line_of_the_log() {
    for format in ["text", "json"] {
        let (lines, record) = logged(format);
        let with = |word: &str| lines.iter().filter(|line| line.contains(word)).collect::<Vec<_>>();
        let ([preemption], [protected]) = (&with(text(&record["id"]))[..], &with("protected")[..])
        else {
            panic!("{lines:#?}");
        };
        assert!(preemption.contains(text(&record["reason"]["text"])), "{preemption}");
        assert!(protected.contains("root.a"), "{protected}");
        let is_json = |line: &String| serde_json::from_str::<Value>(line).is_ok();
        assert!(lines.iter().all(|line| is_json(line) == (format == "json")), "{lines:#?}");
    }
}

#[test]
fn health_and_the_documentation_are_served() {
    let service = Service::manual();
    let page = |path: &str| {
        let reply = service.send(&format!("GET {path}"), &[], "");
        assert_eq!(reply.status, 200, "{path}");
        reply.text
    };
    page("/healthz");

    assert!(page("/docs").contains("swagger-ui"));
    assert!(page("/docs/swagger-ui-bundle.js").len() > 100_000);
    assert_has(&service.get("/openapi.json"), json!({"paths": {"/v1/preemptions": {"get": {}}}}));
}
