//! After any gap in the service, a node's first order is the warning, with its grace still ahead.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::external::postgres::Postgres;
use crate::support::fixtures::clusters::{self, greedy, report};
use crate::support::{
    Api, RawConnection, Service, assert_has, eventually, list, time, with_commits_blocked,
};

const CYCLING: [&str; 2] = ["--cycle", "50ms"];
const GRACE: &str = "3s";
/// It outlasts the grace, but not SQLite's patience with a lock.
const GAP: Duration = Duration::from_millis(3_500);

fn config() -> Value {
    let mut config = clusters::config();
    config["queues"]["root"]["grace"] = json!(GRACE);
    config
}

/// Has one victim warned, of which its node has not heard.
fn warn(service: &Api) {
    service.contend(config());
    service.plan();
    assert_eq!(service.items("/v1/preemptions").len(), 1);
}

#[track_caller]
fn assert_warns(orders: &Value, gap_ended: Timestamp) {
    assert_has(orders, json!({"warn": [{}], "kill": []}));
    let left = gap_ended.duration_until(time(&orders["warn"][0]["kill_at"]));
    assert!(left > SignedDuration::from_secs(1), "{left:?} is left in {orders}");
}

#[track_caller]
fn assert_warns_and_then_kills(service: &Service, gap_ended: Timestamp) {
    service.plan();
    assert_warns(&service.heartbeat("n1", &greedy()), gap_ended);
    eventually("a kill", || list(&service.heartbeat("n1", &greedy())["kill"]).first().cloned());
    service.assert_verifies();
}

#[test]
fn a_restart_uses_no_grace() {
    let mut service = Service::with(&CYCLING);
    warn(&service);
    service.process.kill();
    std::thread::sleep(GAP);
    let gap_ended = Timestamp::now();
    service.restart();
    assert_warns_and_then_kills(&service, gap_ended);
}

#[test]
fn a_restart_under_the_manual_clock_logs_nothing() {
    let mut service = clusters::contended();
    service.plan();
    service.advance("5s");
    service.restart();
    service.advance("5s");
    service.plan();
    assert_eq!(service.logged("grace_extended"), json!([]));
}

#[test]
fn a_frozen_process_uses_none_of_a_drains_grace() {
    let service = Service::with(&CYCLING);
    service.put("/v1/config", config());
    service.heartbeat("n1", &greedy()[..1]);
    service.put("/v1/nodes/n1/cordon", json!({"drain": true}));
    service.plan();
    service.process.signal(Signal::STOP);
    std::thread::sleep(GAP);
    let gap_ended = Timestamp::now();
    let (call, body) = ("POST /v1/nodes/n1/heartbeat", report(&greedy()[..1]));
    let waiting = RawConnection::to(&service.url).unwrap().send(call, &body).unwrap();
    service.process.signal(Signal::CONT);

    // On Postgres the lease has lapsed, and has to be won again.
    let mut replies = waiting
        .reply()
        .into_iter()
        .chain(std::iter::from_fn(|| RawConnection::to(&service.url)?.send(call, &body)?.reply()));
    let (_, orders) = eventually("orders", || replies.next().filter(|(status, _)| *status == 200));
    assert_warns(&orders, gap_ended);
}

#[test]
fn a_slow_commit_uses_no_grace() {
    let service = Service::with(&["--cycle", "1h"]);
    service.contend(config());
    let (cycle, gap_ended) = with_commits_blocked(&service, || {
        let cycle =
            RawConnection::to(&service.url).unwrap().send("POST /v1/plans", &json!({})).unwrap();
        std::thread::sleep(GAP);
        (cycle, Timestamp::now())
    });
    assert_has(&cycle.reply().unwrap().1, json!({"preemptions": [{}]}));
    assert_warns(&service.heartbeat("n1", &greedy()), gap_ended);
}

#[test]
fn a_heartbeat_whose_own_commit_is_slow_gets_no_stale_deadline() {
    let service = Service::with(&["--cycle", "1h"]);
    warn(&service);
    let mut news = report(&greedy());
    news["rack"] = json!("r1");
    let (heartbeat, gap_ended) = with_commits_blocked(&service, || {
        let connection =
            RawConnection::to(&service.url).unwrap().send("POST /v1/nodes/n1/heartbeat", &news);
        std::thread::sleep(GAP);
        (connection.unwrap(), Timestamp::now())
    });
    assert_warns(&heartbeat.reply().unwrap().1, gap_ended);
}

#[test]
#[ignore = "needs Postgres"]
fn a_failover_uses_no_grace() {
    Postgres::require();
    let leader = Service::with(&CYCLING);
    let standby = leader.beside(&CYCLING);
    warn(&leader);
    leader.process.signal(Signal::STOP);
    standby.await_lead();
    assert_warns_and_then_kills(&standby, Timestamp::now());
}

#[test]
#[ignore = "needs Postgres"]
fn an_outage_of_the_database_uses_no_grace() {
    let postgres = Postgres::private();
    let service = Service::on(tempfile::tempdir().unwrap(), postgres.database(), &CYCLING);
    warn(&service);
    postgres.crash();
    std::thread::sleep(GAP);
    let gap_ended = Timestamp::now();
    postgres.start("");
    service.await_lead();
    assert_warns_and_then_kills(&service, gap_ended);
}
