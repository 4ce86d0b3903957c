//! Cases of gangs that random histories seldom reach.

use serde_json::json;

use super::support::harness::{Harness, parse};
use crate::cluster::command::Command;
use crate::cluster::{Cordon, Event, Name};

#[test]
fn a_gang_of_which_only_an_elastic_unit_is_adopted_starts_again_whole() {
    for is_draining in [false, true] {
        let mut harness = Harness::new(json!({}));
        harness.app("gang", "root.default");
        let resources = json!({"gpu": 1});
        harness.request(
            "gang",
            "main",
            json!({"resources": resources, "count": 3, "min_count": 2}),
        );
        let elastic = json!({"id": "c", "app": "gang", "request": "main", "index": 2, "resources": resources});
        harness.heartbeat("old", json!({"capacity": {"gpu": 1}, "containers": [elastic]}));
        harness.heartbeat("new", json!({"capacity": {"gpu": 4}, "containers": []}));
        if is_draining {
            let cordon = Cordon { drain: true, reason: None };
            harness.execute(Command::Cordon { node: Name::known("old"), cordon }).unwrap();
        }
        let events = harness.cycle(&[]);
        assert!(!events.iter().any(|event| matches!(event, Event::ContainerPlaced(_))));

        let exited = json!([{"id": "c", "exit_code": 143}]);
        harness
            .heartbeat("old", json!({"capacity": {"gpu": 1}, "containers": [], "exited": exited}));
        let kinds: Vec<_> = harness.cycle(&[]).iter().map(Event::kind).take(4).collect();
        assert_eq!(
            kinds,
            ["gang_started", "container_placed", "container_placed", "container_placed"]
        );
    }
}

#[test]
fn a_gang_that_keeps_to_a_rack_may_pin_none_of_its_requests() {
    let mut harness = Harness::new(json!({}));
    let part = |locality| json!({"resources": {"gpu": 1}, "count": 2, "min_count": 1, "locality": locality});
    harness.app("gang", "root.default");
    harness.request("gang", "workers", part(json!({"same": "rack"})));
    let spec = parse(part(json!({"nodes": ["n"], "relax_to": "node"})));
    let (app, request) = (Name::known("gang"), Name::known("server"));
    let refusal = harness.execute(Command::PutRequest { app, request, spec }).unwrap_err();
    assert!(refusal.to_string().contains("locality.same"), "{refusal}");
}
