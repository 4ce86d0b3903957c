//! A starved request with no victims keeps a node for itself.

use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::support::fixtures::clusters::{config, singles};
use crate::support::fixtures::tenants::two_tenants;
use crate::support::tokens::{call, get};
use crate::support::{Service, assert_has, assert_metrics, list, text, time};

/// How long a small job runs, in ticks of 30 s. One of the sixteen ends at each.
const RUN: u32 = 16;

/// Two nodes of 8 GPUs, kept full of jobs of one GPU that are each an app.
struct Turnover {
    service: Service,
    tick: u32,
    /// By node: each container, and the tick at which it ends.
    running: [Vec<(Value, u32)>; 2],
    jobs: u32,
}

impl Turnover {
    fn new(reserve_after: &str) -> Self {
        let service = Service::manual();
        // Under this floor no job gives way, so only a reservation can empty a node.
        let queues = json!({"root.small": {"floor": "app"}, "root.big": {"min": {"gpu": 8}}});
        service.put("/v1/config", json!({"reserve_after": reserve_after, "queues": queues}));
        let mut cluster = Self { service, tick: 0, running: Default::default(), jobs: 0 };
        (0..RUN).for_each(|_| cluster.submit());
        cluster.step();
        for ((_, end), tick) in cluster.running.iter_mut().flatten().zip(1..) {
            *end = tick;
        }
        assert_eq!(cluster.service.usage("root.small"), 16);
        cluster.service.register("big", "root.big");
        cluster.service.ask("big", 1, 8);
        cluster
    }

    fn submit(&mut self) {
        self.jobs += 1;
        let app = json!({"queue": "root.small", "finish_when_done": true});
        let requests = json!({"main": {"resources": {"gpu": 1}, "count": 1}});
        let id = format!("job-{}", self.jobs);
        self.service.post("/v1/apps", json!({"id": id, "app": app, "requests": requests}));
    }

    fn step(&mut self) {
        self.submit();
        self.report();
        self.service.plan();
        self.report();
        self.service.advance("30s");
        self.tick += 1;
    }

    fn report(&mut self) {
        for (number, running) in (1..).zip(&mut self.running) {
            let ended = running.extract_if(.., |(_, end)| *end <= self.tick);
            let exited: Value = ended.map(|(id, _)| json!({"id": id, "exit_code": 0})).collect();
            let listed: Value = running.iter().map(|(id, _)| json!({"id": id})).collect();
            let report = json!({"capacity": {"gpu": 8}, "containers": listed, "exited": exited});
            let orders = self.service.post(&format!("/v1/nodes/n{number}/heartbeat"), report);
            running.extend(
                list(&orders["start"]).iter().map(|it| (it["id"].clone(), self.tick + RUN)),
            );
        }
    }

    /// The events of the large job, after three times the run of a small one.
    fn story(mut self) -> Vec<Value> {
        (0..3 * RUN).for_each(|_| self.step());
        assert!(self.service.items("/v1/preemptions").is_empty());
        self.service.assert_verifies();
        self.service.items("/v1/apps/big/history")
    }
}

#[test]
fn a_whole_node_job_starts_within_one_run_time_of_its_reservation() {
    let story = Turnover::new("5m").story();
    let at = |kind: &str| time(&story.iter().find(|it| it["type"] == kind).expect(kind)["at"]);
    let (blocked, reserved) = (at("request_blocked"), at("reservation_made"));
    assert_eq!(reserved.duration_since(blocked), SignedDuration::from_mins(5));
    let waited = at("container_placed").duration_since(reserved);
    assert!(
        waited.is_positive() && waited <= SignedDuration::from_secs(30) * RUN as i32,
        "{waited}"
    );
    assert_eq!(at("reservation_ended"), at("container_placed"));
}

#[test]
fn without_reservations_it_never_starts() {
    let story = Turnover::new("never").story();
    let has = |kind: &str| story.iter().any(|it| it["type"] == kind);
    assert!(has("request_blocked") && !has("reservation_made") && !has("container_placed"));
}

/// Protected work fills `n1` and all but one GPU of `n2`, which `big` has reserved.
fn reserved() -> Service {
    let (service, mut config) = (Service::manual(), config());
    config["node_timeout"] = json!("never");
    config["queues"]["root.a"]["preemptable"] = json!(false);
    config["queues"]["root.c"] = json!({});
    service.put("/v1/config", config);
    service.register("greedy", "root.a");
    service.register("big", "root.b");
    service.heartbeat("n1", &singles("x", "greedy", 4));
    service.heartbeat("n2", &singles("y", "greedy", 3));
    service.ask("big", 1, 4);
    service.plan();
    service.advance("299s");
    service.plan();
    assert!(service.items("/v1/reservations").is_empty());
    service.advance("1s");
    service.plan();
    service
}

#[test]
fn a_reservation_is_shown_everywhere_and_outlasts_a_restart() {
    let mut service = reserved();
    service.restart();
    let wanted = json!({"node": "n2", "app": "big", "request": "main", "resources": {"gpu": 4}});
    assert_has(&service.get("/v1/reservations")["items"], json!([wanted]));
    assert_has(
        &service.get("/v1/nodes")["items"],
        json!([{"reserved_for": null}, {"reserved_for": wanted}]),
    );
    assert_has(&service.logged("reservation_made"), json!([{"node": "n2", "lacking": {"gpu": 3}}]));
    assert_has(&service.wait_of("big"), json!({"reason": "protected", "reserved": "n2"}));
    assert_metrics(&service, &[("reservations", 1.0)]);
    service.page("/").says(&["n2 reserved 4 GPUs for big root.b"]);
    service.page("/apps/big").says(&["reserved n2", "starts once 3 GPUs more has ended"]);
}

#[test]
fn it_lapses_and_moves_when_nothing_ends_and_an_end_gives_it_time() {
    let service = reserved();
    let standing = || service.items("/v1/reservations").remove(0);
    let patience = |it: &Value| time(&it["lapses_at"]).duration_since(time(&it["since"])).as_mins();
    assert_eq!(patience(&standing()), 30);
    service.advance("10m");
    service.heartbeat("n2", &singles("y", "greedy", 2));
    service.advance("29m");
    service.plan();
    assert_eq!((text(&standing()["node"]), patience(&standing())), ("n2", 40));

    service.advance("1m");
    service.plan();
    assert_has(
        &service.logged("reservation_ended"),
        json!([{"node": "n2", "cause": "no_progress"}]),
    );
    assert_eq!((text(&standing()["node"]), patience(&standing())), ("n1", 60));
}

#[test]
fn its_room_is_closed_to_backfill_and_yields_to_a_claim() {
    let service = reserved();
    service.ask("greedy", 1, 1);
    assert!(service.place().is_empty());
    assert!(text(&service.wait_of("greedy")["text"]).contains("n2 is reserved"));

    service.register("owed", "root.c");
    service.ask("owed", 1, 1);
    assert_has(
        &service.plan(),
        json!({"claims": [{"app": "owed", "node": "n2"}], "preemptions": []}),
    );
    assert_has(&service.plan()["placements"], json!([{"app": "owed", "node": "n2"}]));
    service.assert_verifies();
}

#[test]
fn a_client_sees_that_a_node_is_reserved_but_not_for_whom() {
    let it = two_tenants();
    let write = |line, body| call(&it.service, &it.admin, line, body).ok();
    let mut config = write("GET /v1/config", Value::Null);
    config["reserve_after"] = json!("0s");
    write("PUT /v1/config", config);
    write("PUT /v1/apps/carol-app", json!({"queue": "root.A"}));
    write(
        "PUT /v1/apps/carol-app/requests/carol-ask",
        json!({"resources": {"gpu": 8}, "count": 1}),
    );
    write("POST /v1/plans", json!({}));
    for path in ["/v1/reservations", "/"] {
        let (own, other) = (get(&it.service, &it.carol, path), get(&it.service, &it.alice, path));
        assert!(own.text.contains("carol-app"), "{own:?}");
        assert!(other.text.contains("(withheld)") && !other.text.contains("carol"), "{other:?}");
    }
}
