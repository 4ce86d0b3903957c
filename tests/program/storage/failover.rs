//! Several instances on one database.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::external::postgres::Postgres;
use crate::support::external::proxy::{Fault, Proxy};
use crate::support::fixtures::clusters::{self, greedy, report};
use crate::support::{Api, Reply, Service, eventually, list, pluck, serve_failure, sqlite};

const FIRST: [&str; 3] = ["--manual", "--advertise", "https://first.example/evenhand/"];
const SECOND: [&str; 3] = ["--manual", "--advertise", "http://second.example:8080"];

fn register(api: &Api, app: &str) -> Reply {
    api.call(&format!("PUT /v1/apps/{app}"), &json!({"queue": "root.a"}))
}

fn heartbeat(api: &Api) -> Reply {
    api.call("POST /v1/nodes/n1/heartbeat", &report(&greedy()))
}

/// Has the leader warn one victim, and returns the orders that say so.
fn warn(leader: &Api) -> Value {
    leader.contend(clusters::config());
    leader.plan();
    let orders = heartbeat(leader).ok();
    assert_eq!(list(&orders["warn"]).len(), 1);
    orders
}

fn assert_follows(standby: &Api, leader: &Api, advertised: &str) {
    leader.register("news", "root.a");
    eventually("the standby to catch up", || {
        (pluck(&standby.items("/v1/apps"), "/id") == pluck(&leader.items("/v1/apps"), "/id")
            && heartbeat(standby).header("location").starts_with(advertised))
        .then_some(())
    });
    assert!(leader.leads() && !standby.leads());
}

#[test]
#[ignore = "needs Postgres"]
fn a_standby_serves_reads_and_redirects_writes() {
    Postgres::require();
    let leader = Service::with(&FIRST);
    let standby = leader.beside(&SECOND);
    leader.contend(clusters::config());
    assert_follows(&standby, &leader, "https://first.example");

    leader.unlogged(|| {
        let plan = standby.post("/v1/plans", json!({"dry_run": true}));
        assert_eq!(list(&plan["preemptions"]).len(), 1);
        let reply = standby.call("DELETE /v1/apps/a%2Fb?grace=true", &json!(null));
        reply.problem(307);
        assert_eq!(
            reply.header("location"),
            "https://first.example/evenhand/v1/apps/a%2Fb?grace=true"
        );
        standby.call("POST /v1/plans", &json!({})).problem(307);
    });
    assert_eq!(standby.events(), leader.events());
}

#[test]
#[ignore = "needs Postgres"]
fn with_no_advertised_url_a_standby_asks_for_a_retry() {
    Postgres::require();
    let leader = Service::manual();
    let reply = register(&leader.beside(&SECOND), "etl");
    reply.problem(503);
    assert_eq!(reply.header("retry-after"), "1");
}

#[test]
#[ignore = "needs Postgres"]
fn a_standby_carries_on_the_preemptions_of_a_dead_leader() {
    Postgres::require();
    let mut leader = Service::with(&FIRST);
    let standby = leader.beside(&SECOND);
    let warning = warn(&leader);
    leader.process.kill();
    standby.await_lead();

    standby.plan();
    assert_eq!(heartbeat(&standby).ok(), warning);
    standby.advance("15s");
    standby.plan();
    let kills = heartbeat(&standby).ok()["kill"].clone();
    assert_eq!(pluck(list(&kills), "/id"), pluck(list(&warning["warn"]), "/id"));
    assert_eq!(standby.items("/v1/preemptions").len(), 1);
}

#[test]
#[ignore = "needs Postgres"]
fn a_frozen_leader_wakes_unable_to_write_or_give_orders() {
    Postgres::require();
    let frozen = Service::with(&FIRST);
    let standby = frozen.beside(&SECOND);
    warn(&frozen);
    frozen.process.signal(Signal::STOP);

    std::thread::scope(|scope| {
        // These wait at its socket: an order it remembers, a change, and a write that changes nothing.
        let calls: [fn(&Api) -> Reply; 3] =
            [heartbeat, |api| register(api, "late"), |api| register(api, "greedy")];
        let url = &frozen.url;
        let waiting = calls.map(|call| scope.spawn(move || call(&Api::at(url))));
        standby.await_lead();
        standby.delete("/v1/apps/starving");
        frozen.process.signal(Signal::CONT);
        for reply in waiting.map(|call| call.join().unwrap()) {
            assert!(matches!(reply.status, 307 | 503), "{reply:?}");
        }
    });
    assert_follows(&frozen, &standby, "http://second.example:8080/v1/");
    standby.call("GET /v1/apps/late", &Value::Null).problem(404);
}

#[test]
#[ignore = "needs Postgres"]
fn a_leader_that_is_cut_off_gives_no_orders_and_is_replaced() {
    let postgres = Postgres::shared();
    let database = postgres.database();
    let proxy = Proxy::to(&database);
    let cut_off = Service::on(tempfile::tempdir().unwrap(), proxy.url.clone(), &FIRST);
    let standby = Service::start(tempfile::tempdir().unwrap(), database, &SECOND);
    let warning = warn(&cut_off);

    proxy.set(Fault::Silence);
    heartbeat(&cut_off).problem(503);
    standby.await_lead();
    assert!(!cut_off.leads());
    assert_eq!(heartbeat(&standby).ok(), warning);
    cut_off.call("GET /v1/preemptions", &Value::Null).problem(503);

    proxy.set(Fault::None);
    assert_follows(&cut_off, &standby, "http://second.example:8080/v1/");
}

#[test]
#[ignore = "needs Postgres"]
fn a_takeover_applies_its_file_unless_a_later_start_has_applied_another() {
    Postgres::require();
    let folder = tempfile::tempdir().unwrap();
    let file = |queue: &str| {
        let path = folder.path().join(queue);
        std::fs::write(&path, format!("[queues.\"root.{queue}\"]")).unwrap();
        format!("--config={}", path.display())
    };
    let has = |api: &Api, queue: &str| api.get("/v1/config")["queues"].get(queue).is_some();
    let mut first = Service::with(&[&file("first")]);
    let (stale, mut fresh) = (first.beside(&[&file("stale")]), first.beside(&[&file("fresh")]));
    assert!(has(&first, "root.first"));

    stale.process.signal(Signal::STOP);
    first.process.kill();
    fresh.await_lead();
    assert!(has(&fresh, "root.fresh"));

    stale.process.signal(Signal::CONT);
    fresh.process.kill();
    stale.await_lead();
    assert!(has(&stale, "root.fresh") && !has(&stale, "root.stale"));
}

#[test]
fn a_second_process_on_one_sqlite_file_refuses_to_start() {
    let folder = tempfile::tempdir().unwrap();
    let database = sqlite(folder.path());
    let first = Service::on(folder, database, &[]);
    let message = serve_failure(&first.database);
    assert!(message.contains("in use by another evenhand process"), "{message}");
    first.register("etl", "root.default");
}
