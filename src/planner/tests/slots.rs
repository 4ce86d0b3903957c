//! Tiny containers, on one node of 10,000 slots. The oracle checks every cycle.

use serde_json::{Value, json};

use super::support::harness::Harness;
use crate::checker::{self, Rule};
use crate::cluster::{Event, Rules, WaitReason};
use crate::explain::explain;

/// Each of the `running` leaves has one app of its own name, with so many containers of 1 MB.
fn cluster(queues: Value, running: &[(&str, usize)]) -> Harness {
    let mut harness = Harness::new(json!({"queues": queues}));
    let mut containers = Vec::new();
    for &(leaf, count) in running {
        harness.app(leaf, &format!("root.{leaf}"));
        containers.extend((0..count).map(|number| {
            json!({"id": format!("{leaf}-{number}"), "app": leaf, "resources": {"memory_mb": 1}})
        }));
    }
    let capacity = json!({"memory_mb": 1_000_000, "vcores": 100});
    harness.heartbeat("n1", json!({"capacity": capacity, "containers": containers}));
    harness
}

/// How many containers the leaf gets when it asks for five more.
fn grants(harness: &mut Harness, leaf: &str) -> usize {
    harness.request(leaf, "more", json!({"resources": {"memory_mb": 1}, "count": 5}));
    let events = harness.cycle(&[]);
    events.iter().filter(|it| matches!(it, Event::ContainerPlaced(it) if *it.app == *leaf)).count()
}

fn capped_and_guaranteed() -> Value {
    json!({"root.a": {"max": {"memory_mb": "10%"}}, "root.b": {"min": {"memory_mb": "50%"}}})
}

#[test]
fn a_queue_with_a_max_of_a_tenth_gets_a_tenth_of_the_slots() {
    let mut harness = cluster(capped_and_guaranteed(), &[("a", 997), ("b", 0)]);
    assert_eq!(grants(&mut harness, "a"), 3);
    assert_eq!(grants(&mut harness, "b"), 5);
    harness.check_explanations();
    let app = harness.cluster.app_key("a").unwrap();
    let pending = harness.cluster.apps[app].pending.values();
    let waits = explain(&harness.cluster, harness.now, app, pending);
    assert_eq!(waits[0].reason, WaitReason::SlotShare);
    let words = "root.a has 1000 containers, and its part of the cluster's 10000 slots is 999.";
    assert!(waits[0].text.starts_with(words), "{}", waits[0].text);
}

#[test]
fn queues_with_no_max_get_their_part_of_what_the_others_have_left() {
    let queues = json!({"root.a": {}, "root.b": {}, "root.c": {"min": {"memory_mb": "50%"}}});
    let mut harness = cluster(queues, &[("a", 2_500), ("b", 1_873), ("c", 0)]);
    assert_eq!(["a", "b", "c"].map(|leaf| grants(&mut harness, leaf)), [0, 2, 5]);
}

#[test]
fn a_queue_with_no_share_has_slots_until_others_take_half() {
    for (others, granted) in [(2_000, 5), (4_990, 2)] {
        let queues = json!({"root.a": {}, "root.b": {"weight": 0}});
        assert_eq!(grants(&mut cluster(queues, &[("a", others), ("b", 0)]), "b"), granted);
    }
}

#[test]
fn a_leaf_whose_sibling_has_all_of_their_parents_slots_still_gets_a_few() {
    let queues = json!({"root.p.a": {}, "root.p.b": {}, "root.q": {"weight": 9}});
    let mut harness = cluster(queues, &[("p.a", 1_000), ("p.b", 42)]);
    assert_eq!(grants(&mut harness, "p.b"), 3);
}

#[test]
fn an_only_leaf_may_have_every_slot_but_those_that_are_kept_for_larger_asks() {
    assert_eq!(grants(&mut cluster(json!({}), &[("default", 8_998)]), "default"), 2);
}

#[test]
fn the_last_slots_of_a_node_go_to_asks_of_a_thousandth_of_it() {
    for (running, granted) in [(9_000, 5), (9_998, 2)] {
        let mut harness = cluster(json!({}), &[("default", running)]);
        for memory_mb in [1, 2, 3, 4, 5, 6, 999, 1_000] {
            let spec = json!({"resources": {"memory_mb": memory_mb}, "count": 5});
            harness.request("default", &format!("of-{memory_mb}"), spec);
        }
        let placed = harness.cycle(&[]).into_iter().filter_map(|event| match event {
            Event::ContainerPlaced(placed) => Some(placed.request.to_string()),
            _ => None,
        });
        assert_eq!(placed.collect::<Vec<_>>(), vec!["of-1000"; granted]);
    }
}

#[test]
fn a_plan_that_passes_the_limit_is_legal_only_under_earlier_rules() {
    let mut harness = cluster(capped_and_guaranteed(), &[("a", 999)]);
    harness.request("a", "more", json!({"resources": {"memory_mb": 1}, "count": 2}));
    let current = harness.cluster.clone();
    harness.cluster.rules = Rules::Second;
    let plan = harness.plan();
    assert_eq!(checker::check(&harness.cluster, harness.now, &plan), []);
    let violations = checker::check(&current, harness.now, &plan);
    assert_eq!(violations.iter().map(|it| it.rule).collect::<Vec<_>>(), [Rule::Limit]);
}
