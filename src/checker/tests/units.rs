//! Faults in the placements, claims and kills of single units.

use serde_json::{Value, json};

use super::{
    assert_breaks, assert_edit_breaks, assert_wrong_decision, claim, honest_plan, placement,
};
use crate::checker::{Rule, check};
use crate::cluster::event::{ClaimMade, ContainerRef, KillOrdered, VictimWarned};
use crate::cluster::{Event, KillCause, Name, ReasonKind, Span};
use crate::planner::tests::support::harness::{Harness, parse};

fn config() -> Value {
    json!({"locality_wait": "1m", "queues": {
        "root": {"policy": "fair", "fair_share_timeout": "0s"}, "root.a": {}, "root.b": {},
    }})
}

/// `hog` fills n1 with four containers, of which c3 is the youngest and c0 the oldest.
/// `late` is owed two of them, and wants one.
fn contended() -> Harness {
    let mut harness = Harness::new(config());
    harness.app("hog", "root.a");
    harness.app("late", "root.b");
    let containers = [0, 1, 2, 3].map(|n| {
        let id = format!("c{n}");
        let started_at = harness.now + Span::seconds(n - 10);
        json!({"id": id, "app": "hog", "resources": {"memory_mb": 2}, "started_at": started_at})
    });
    harness.heartbeat("n1", json!({"capacity": {"memory_mb": 8}, "containers": containers}));
    harness.request("late", "main", json!({"resources": {"memory_mb": 2}, "count": 1}));
    harness
}

/// Two empty nodes, and a request that prefers n1.
fn roomy(relax_to: &str) -> Harness {
    let mut harness = Harness::new(config());
    reconfigure(&mut harness, |config| {
        config["queues"]["root"]["fair_share_timeout"] = json!("1m")
    });
    harness.app("late", "root.b");
    for node in ["n1", "n2"] {
        harness.heartbeat(node, json!({"capacity": {"memory_mb": 8}, "containers": []}));
    }
    let locality = json!({"nodes": ["n1"], "relax_to": relax_to});
    let spec = json!({"resources": {"memory_mb": 2}, "count": 1, "locality": locality});
    harness.request("late", "main", spec);
    harness
}

fn reconfigure(harness: &mut Harness, edit: impl FnOnce(&mut Value)) {
    let mut config = config();
    edit(&mut config);
    harness.configure(config);
}

/// A plan that is right under one configuration, judged under another.
#[track_caller]
fn assert_setting_breaks(rule: Rule, mut harness: Harness, edit: impl FnOnce(&mut Value)) {
    let events = honest_plan(&harness);
    reconfigure(&mut harness, edit);
    assert_breaks(rule, &harness, &events);
}

fn kill(container: &str) -> Event {
    let container = Name::known(container);
    let node = Name::known("n1");
    Event::KillOrdered(KillOrdered { container, node, app: None, cause: KillCause::Preempted })
}

#[test]
fn an_overfilled_node() {
    assert_breaks(Rule::Capacity, &contended(), &[placement("late", "n1")]);
}

#[test]
fn a_queue_past_its_max() {
    assert_setting_breaks(Rule::QueueMax, roomy("any"), |config| {
        config["queues"]["root"]["max"] = json!({"memory_mb": "10%"});
    });
}

#[test]
fn held_room_taken_by_another() {
    let mut harness = contended();
    harness.cycle(&[]);
    let left = json!([{"id": "c0"}, {"id": "c1"}, {"id": "c2"}]);
    harness.heartbeat("n1", json!({"capacity": {"memory_mb": 8}, "containers": left}));
    harness.request("hog", "main", json!({"resources": {"memory_mb": 2}, "count": 1}));
    assert_breaks(Rule::HeldRoom, &harness, &[placement("hog", "n1")]);
}

#[test]
fn a_unit_placed_twice() {
    assert_edit_breaks(Rule::Demand, &roomy("any"), |events| events.insert(0, events[0].clone()));
}

#[test]
fn a_unit_too_far_away_or_there_too_soon() {
    let mut confined = roomy("node");
    confined.wait(600);
    assert_breaks(Rule::Locality, &confined, &[placement("late", "n2")]);
    assert_breaks(Rule::Locality, &roomy("any"), &[placement("late", "n2")]);
}

#[test]
fn a_claim_before_the_timeout_or_for_the_wrong_reason() {
    assert_setting_breaks(Rule::Cause, contended(), |config| {
        config["queues"]["root"]["fair_share_timeout"] = json!("1ms");
    });
    assert_edit_breaks(Rule::Cause, &contended(), |events| {
        claim(events).1.reason.kind = ReasonKind::MinShare;
    });
}

#[test]
fn a_claim_with_preemption_off_or_room_to_spare() {
    assert_setting_breaks(Rule::Gate, contended(), |c| c["preemption"] = json!({"enabled": false}));
    let mut harness = contended();
    let events = honest_plan(&harness);
    harness.heartbeat("n2", json!({"capacity": {"memory_mb": 2}, "containers": []}));
    assert_breaks(Rule::Gate, &harness, &events);
}

#[test]
fn a_protected_victim() {
    for setting in [json!({"preemptable": false}), json!({"min_runtime": "8s"})] {
        assert_setting_breaks(Rule::Protection, contended(), |c| c["queues"]["root.a"] = setting);
    }
}

#[test]
fn a_victim_under_its_floor() {
    assert_setting_breaks(Rule::Floor, contended(), |c| c["queues"]["root.a"]["weight"] = json!(4));
}

#[test]
fn a_victim_too_few_or_too_many() {
    assert_edit_breaks(Rule::JustEnough, &contended(), |events| _ = events.remove(1));
    assert_edit_breaks(Rule::JustEnough, &contended(), |events| {
        let extra = VictimWarned { container: Name::known("c2"), ..claim(events).1.clone() };
        events.insert(2, Event::VictimWarned(Box::new(extra)));
    });
}

#[test]
fn a_kill_without_its_grace() {
    let harness = contended();
    assert_edit_breaks(Rule::Kill, &harness, |events| claim(events).0.kill_at = harness.now);
    assert_edit_breaks(Rule::Kill, &harness, |events| events.insert(2, kill("c3")));
    assert_breaks(Rule::Kill, &harness, &[kill("c0")]);
}

#[test]
fn a_warning_without_a_claim() {
    let mut harness = contended();
    harness.cycle(&[]);
    harness.request("late", "main", json!({"resources": {"memory_mb": 2}, "count": 0}));
    assert_edit_breaks(Rule::Warning, &harness, |events| {
        events.retain(|event| !matches!(event, Event::VictimSpared(_)));
    });
}

#[test]
fn false_numbers_in_the_record() {
    let edits: [fn(&mut ClaimMade, &mut VictimWarned); 4] = [
        |made, _| made.choice.lost_work *= 1.001,
        |_, warned| warned.reason.target.clear(),
        |_, warned| warned.floors[0].after = warned.floors[0].before.clone(),
        |_, warned| warned.floors[1].crossed = true,
    ];
    for edit in edits {
        assert_edit_breaks(Rule::Record, &contended(), |events| {
            let (made, warned) = claim(events);
            edit(made, warned);
        });
    }
}

#[test]
fn a_clock_that_was_not_started() {
    assert_edit_breaks(Rule::Clock, &contended(), |events| {
        events.retain(|event| !matches!(event, Event::StarvationChanged(_)));
    });
}

#[test]
fn a_running_container_called_stuck() {
    let stuck = parse::<ContainerRef>(json!({"container": "c0", "node": "n1", "app": "hog"}));
    assert_breaks(Rule::Expiry, &contended(), &[Event::ContainerStuck(stuck)]);
}

#[test]
fn an_event_about_nothing_is_reported_with_its_position() {
    let harness = contended();
    let found = check(&harness.cluster, harness.now, &[kill("c9")]);
    let text = "event 10 breaks the rule Sequence: kill_ordered: there is no container c9 on n1";
    assert_eq!(found[0].to_string(), text);
}

#[test]
fn a_legal_victim_that_is_not_the_cheapest() {
    let harness = contended();
    let mut events = honest_plan(&harness);
    let (made, warned) = claim(&mut events);
    warned.container = Name::known("c0");
    made.choice.lost_work = 2.5;
    assert_eq!(check(&harness.cluster, harness.now, &events), []);
    assert_wrong_decision(&harness, &events);
}

#[test]
fn a_unit_passed_over() {
    assert_wrong_decision(&contended(), &[]);
    assert_wrong_decision(&roomy("any"), &[]);
}
