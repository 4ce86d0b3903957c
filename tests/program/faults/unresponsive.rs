//! Nodes that miss their heartbeats, and stalls of the service that are no fault of theirs.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::fixtures::clusters::{idle, report};
use crate::support::{Api, Service, assert_metrics, eventually, list, pluck};

fn beat(service: &Api, node: &str, interval: &str) {
    let mut body = report(&[]);
    body["interval"] = json!(interval);
    service.post(&format!("/v1/nodes/{node}/heartbeat"), body);
}

fn marked(service: &Api) -> Value {
    pluck(list(&service.logged("node_unresponsive")), "/node")
}

#[test]
fn a_node_that_misses_ten_heartbeats_loses_its_starts_until_it_returns() {
    let service = idle();
    beat(&service, "n1", "1s");
    service.ask("etl", 1, 1);
    assert_eq!(service.place().len(), 1);
    service.heartbeat("undeclared", &[]);
    service.advance("9999ms");
    service.plan();
    assert_eq!(marked(&service), json!([]));

    service.advance("1ms");
    let dry_run = service.unlogged(|| service.post("/v1/plans", json!({"dry_run": true})));
    for plan in [dry_run, service.plan()] {
        assert_eq!(pluck(list(&plan["placements"]), "/node"), json!(["undeclared"]));
    }
    service.plan();
    assert_eq!(marked(&service), json!(["n1"]));
    assert_metrics(&service, &[("nodes_unresponsive", 1.0)]);
    assert_eq!(service.log().matches("is unresponsive").count(), 1, "{}", service.log());

    beat(&service, "n1", "1s");
    service.plan();
    assert_metrics(&service, &[("nodes_unresponsive", 0.0)]);
    assert!(service.log().contains("responds again"), "{}", service.log());
    service.assert_verifies();
}

#[test]
fn a_restart_gives_every_node_its_ten_heartbeats_again() {
    let mut service = idle();
    beat(&service, "n1", "1s");
    service.advance("9s");
    service.restart();
    service.advance("9s");
    service.plan();
    assert_eq!(marked(&service), json!([]));
    service.advance("1s");
    service.plan();
    assert_eq!(marked(&service), json!(["n1"]));
}

#[test]
fn a_stall_shorter_than_a_cycle_is_held_against_no_node() {
    let service = Service::with(&["--cycle", "1h"]);
    beat(&service, "n1", "200ms");
    service.process.signal(Signal::STOP);
    std::thread::sleep(Duration::from_millis(2_200));
    service.process.signal(Signal::CONT);
    eventually("a cycle", || {
        (service.call("POST /v1/plans", &json!({})).status == 200).then_some(())
    });
    assert_eq!(marked(&service), json!([]));

    eventually("a node that stays silent to be marked", || {
        service.plan();
        (marked(&service) == json!(["n1"])).then_some(())
    });
}
