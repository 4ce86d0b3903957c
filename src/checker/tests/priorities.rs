//! Faults in the use of priorities.

use serde_json::{Value, json};

use super::{
    assert_breaks, assert_edit_breaks, assert_wrong_decision, claim, honest_plan, report, submit,
    two_queues,
};
use crate::checker::{Rule, check};
use crate::cluster::{Name, ReasonKind, Span};
use crate::planner::tests::support::harness::Harness;

fn prioritize(harness: &mut Harness, app: &str, priority: i32) {
    harness.app_with(app, json!({"queue": "root.a", "priority": priority}));
}

/// `low` and the younger `usual` share a node, and `urgent` has waited a minute in their leaf.
fn outranked(root: Value) -> Harness {
    let mut harness = Harness::new(two_queues(root));
    for (app, priority) in [("low", -1), ("usual", 0), ("urgent", 5)] {
        submit(&mut harness, app, "root.a", (1, 2), json!({}));
        prioritize(&mut harness, app, priority);
    }
    report(&mut harness, "n", &[("low", 0, 1_000), ("usual", 0, 40)]);
    harness.wait(60);
    harness
}

fn after_a_minute() -> Value {
    json!({"fair_share_timeout": "1m"})
}

#[test]
fn a_claim_by_priority_too_early_or_where_it_is_off() {
    let mut off = after_a_minute();
    off["preempt_within_leaf"] = json!(false);
    let events = honest_plan(&outranked(after_a_minute()));
    for root in [json!({"fair_share_timeout": "61s"}), off] {
        assert_breaks(Rule::Cause, &outranked(root), &events);
    }
}

#[test]
fn a_claim_by_priority_against_an_equal() {
    let mut harness = outranked(after_a_minute());
    let events = honest_plan(&harness);
    prioritize(&mut harness, "low", 5);
    assert_breaks(Rule::Cause, &harness, &events);
}

#[test]
fn a_false_record_of_a_claim_by_priority() {
    let harness = outranked(after_a_minute());
    assert_edit_breaks(Rule::Cause, &harness, |it| claim(it).1.reason.kind = ReasonKind::FairShare);
    assert_edit_breaks(Rule::Record, &harness, |events| {
        claim(events).1.reason.since = harness.now - Span::seconds(61);
    });
    assert_edit_breaks(Rule::Record, &harness, |events| claim(events).0.choice.outranking = 1);
    assert_edit_breaks(Rule::Record, &harness, |events| {
        claim(events).1.floors[0].share.insert(Name::known("gpu"), 1.0);
    });
}

#[test]
fn a_legal_victim_that_outranks_another() {
    let harness = outranked(after_a_minute());
    let mut events = honest_plan(&harness);
    let (made, warned) = claim(&mut events);
    (warned.container, warned.app) = (Name::known("usual0"), Name::known("usual"));
    warned.floors[0].app = Some(Name::known("usual"));
    (made.choice.outranking, made.choice.lost_work) = (1, 50.0);
    assert_eq!(check(&harness.cluster, harness.now, &events), []);
    assert_wrong_decision(&harness, &events);
}

#[test]
fn a_lower_priority_served_first() {
    let mut harness = Harness::new(two_queues(json!({})));
    report(&mut harness, "n", &[]);
    ["first", "second"]
        .iter()
        .for_each(|app| submit(&mut harness, app, "root.a", (1, 4), json!({})));
    let events = honest_plan(&harness);
    prioritize(&mut harness, "second", 1);
    assert_wrong_decision(&harness, &events);
}
