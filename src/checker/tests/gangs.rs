//! Faults in how gangs start, claim, are taken and reserve.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    assert_breaks, assert_edit_breaks, assert_wrong_decision, claim, honest_plan, placement,
    report, submit, two_queues,
};
use crate::checker::{Rule, check};
use crate::cluster::event::{GangStarted, ReservationMade, VictimWarned};
use crate::cluster::{Event, Name, Span};
use crate::planner::tests::support::harness::Harness;

/// Two empty nodes, and a gang that needs both.
fn roomy(locality: Value) -> Harness {
    let mut harness = Harness::new(two_queues(json!({})));
    ["n1", "n2"].iter().for_each(|node| report(&mut harness, node, &[]));
    submit(&mut harness, "gang", "root.b", (2, 3), json!({"min_count": 2, "locality": locality}));
    harness
}

/// `hog` fills four nodes with two containers each, of which those on n0 are the youngest and those
/// on n3 the oldest. The gang is owed two nodes, and asks for them.
fn contended(root: Value) -> Harness {
    let mut harness = Harness::new(two_queues(root));
    submit(&mut harness, "hog", "root.a", (8, 2), json!({}));
    for node in 0..4 {
        let age = 100 + i64::from(node);
        report(
            &mut harness,
            &format!("n{node}"),
            &[("hog", 2 * node, age), ("hog", 2 * node + 1, age)],
        );
    }
    submit(&mut harness, "gang", "root.b", (2, 4), json!({"min_count": 2}));
    harness
}

/// A gang has n0 and n1, an older one has n2 and n3, and `late` asks for one GPU.
fn full_of_gangs() -> Harness {
    let mut harness = Harness::new(two_queues(json!({"patience": 0})));
    for (app, nodes, age) in [("young", ["n0", "n1"], 10), ("old", ["n2", "n3"], 20)] {
        submit(&mut harness, app, "root.a", (2, 4), json!({"min_count": 2}));
        (0..).zip(nodes).for_each(|(index, node)| report(&mut harness, node, &[(app, index, age)]));
    }
    submit(&mut harness, "late", "root.b", (1, 1), json!({}));
    harness
}

fn start(events: &mut [Event]) -> &mut GangStarted {
    let Event::GangStarted(started) = &mut events[0] else { panic!("no gang starts") };
    Arc::make_mut(started)
}

fn reservation(events: &mut [Event]) -> &mut ReservationMade {
    let made = events.iter_mut().find_map(|event| match event {
        Event::ReservationMade(made) => Some(made),
        _ => None,
    });
    made.expect("nothing is reserved")
}

#[test]
fn a_gang_started_in_part() {
    let harness = roomy(json!({}));
    assert_edit_breaks(Rule::Gang, &harness, |events| _ = events.remove(2));
    assert_edit_breaks(Rule::Gang, &harness, |events| _ = events.remove(0));
    assert_breaks(Rule::Gang, &harness, &[placement("gang", "n1")]);
}

#[test]
fn members_that_fit_only_one_at_a_time() {
    let mut harness = roomy(json!({}));
    assert_edit_breaks(Rule::Capacity, &harness, |events| {
        for event in events {
            if let Event::ContainerPlaced(placed) = event {
                placed.node = Name::known("n1");
            }
        }
    });
    let events = honest_plan(&harness);
    harness.configure(two_queues(json!({"max": {"gpu": 5}})));
    assert_breaks(Rule::QueueMax, &harness, &events);
}

#[test]
fn a_gang_across_two_racks() {
    let events = honest_plan(&roomy(json!({})));
    assert_breaks(Rule::Locality, &roomy(json!({"same": "rack"})), &events);
}

#[test]
fn false_peers_or_a_false_domain() {
    let harness = roomy(json!({}));
    assert_edit_breaks(Rule::Gang, &harness, |events| start(events).peers.reverse());
    assert_edit_breaks(Rule::Gang, &harness, |it| start(it).domain = Some(Name::known("n1")));
}

#[test]
fn a_clock_for_a_gang_that_no_nodes_could_hold() {
    let mut harness = contended(json!({"fair_share_timeout": "1m"}));
    let events = honest_plan(&harness);
    assert!(matches!(events[0], Event::StarvationChanged(_)));
    harness.request("gang", "main", json!({"resources": {"gpu": 4}, "count": 5, "min_count": 5}));
    assert_breaks(Rule::Clock, &harness, &events);
}

#[test]
fn a_claim_for_part_of_a_gang() {
    let harness = contended(json!({}));
    assert_edit_breaks(Rule::Gang, &harness, |events| claim(events).0.members.truncate(1));
    assert_edit_breaks(Rule::Gang, &harness, |events| claim(events).0.members.clear());
}

#[test]
fn a_victim_too_few_or_too_many_for_a_gang() {
    let harness = contended(json!({}));
    assert_edit_breaks(Rule::JustEnough, &harness, |events| _ = events.remove(4));
    assert_edit_breaks(Rule::JustEnough, &harness, |events| {
        let (container, node) = (Name::known("hog7"), Name::known("n3"));
        let extra = VictimWarned { container, node, ..claim(events).1.clone() };
        events.insert(1, Event::VictimWarned(Box::new(extra)));
    });
}

#[test]
fn victims_that_break_a_floor_only_together() {
    let mut harness = contended(json!({}));
    let events = honest_plan(&harness);
    let mut config = two_queues(json!({}));
    config["queues"]["root.a"]["weight"] = json!(3);
    harness.configure(config);
    assert_breaks(Rule::Floor, &harness, &events);
}

#[test]
fn a_claim_for_a_gang_that_fits() {
    let mut harness = contended(json!({}));
    let events = honest_plan(&harness);
    ["n4", "n5"].iter().for_each(|node| report(&mut harness, node, &[]));
    assert_breaks(Rule::Gate, &harness, &events);
}

#[test]
fn a_grace_that_ends_before_that_of_a_victim_it_counts_on() {
    let mut harness = contended(json!({}));
    harness.request("gang", "main", json!({"resources": {"gpu": 4}, "count": 0}));
    submit(&mut harness, "first", "root.b", (1, 1), json!({}));
    harness.cycle(&[]);
    harness.configure(two_queues(json!({"grace": "1s"})));
    submit(&mut harness, "second", "root.b", (2, 1), json!({"min_count": 2}));
    assert_edit_breaks(Rule::Kill, &harness, |events| {
        claim(events).0.kill_at = harness.now + Span::seconds(1);
    });
}

#[test]
fn more_victims_than_the_rate_limit_pass_only_after_a_quiet_minute() {
    let limited = |most: u32| {
        let mut config = two_queues(json!({}));
        config["preemption"] = json!({"max_victims_per_minute": most});
        config
    };
    let mut harness = contended(json!({}));
    harness.configure(limited(1));
    let events = honest_plan(&harness);
    assert_eq!(claim(&mut events.clone()).0.choice.victims, 4);
    harness.cluster.recent_victims.insert(harness.now, 1);
    assert_breaks(Rule::Limit, &harness, &events);
    harness.cluster.recent_victims.clear();
    harness.configure(limited(0));
    assert_breaks(Rule::Limit, &harness, &events);
}

#[test]
fn a_victim_gang_taken_in_part() {
    let harness = full_of_gangs();
    assert_edit_breaks(Rule::Gang, &harness, |events| {
        let node = claim(events).0.node.clone();
        events.retain(|event| !matches!(event, Event::VictimWarned(it) if it.node != node));
    });
}

/// Giving `root.a` back one member would leave it at its share of 12, and not above.
#[test]
fn a_victim_gang_crosses_a_floor_as_one_victim() {
    let mut harness = full_of_gangs();
    let mut config = two_queues(json!({"floor": "none"}));
    config["queues"]["root.a"]["weight"] = json!(3);
    harness.configure(config);
    let mut events = honest_plan(&harness);
    assert!(claim(&mut events).1.floors.iter().all(|floor| floor.crossed));
}

#[test]
fn a_reservation_for_part_of_a_gang_or_for_more_than_its_nodes_hold() {
    let harness = contended(json!({"preemptable": false}));
    assert_edit_breaks(Rule::Reservation, &harness, |it| reservation(it).members.truncate(1));
    assert_edit_breaks(Rule::Reservation, &harness, |events| {
        let made = reservation(events);
        made.members[1].node = made.node.clone();
    });
}

#[test]
fn a_second_gang_past_the_tenth() {
    let mut harness = contended(json!({"preemptable": false}));
    let mut events = harness.cycle(&[]);
    submit(&mut harness, "second", "root.b", (2, 4), json!({"min_count": 2}));
    let mut second = reservation(&mut events).clone();
    (second.app, second.node) = (Name::known("second"), Name::known("n2"));
    (second.members[0].node, second.members[1].node) = (Name::known("n2"), Name::known("n3"));
    assert_breaks(Rule::Reservation, &harness, &[Event::ReservationMade(second)]);
}

#[test]
fn a_gang_passed_over() {
    assert_wrong_decision(&roomy(json!({})), &[]);
    assert_wrong_decision(&contended(json!({})), &[]);
}

#[test]
fn a_set_that_is_called_optimal_and_is_not() {
    let harness = contended(json!({}));
    let mut events = honest_plan(&harness);
    for event in &mut events {
        match event {
            Event::ClaimMade(made) => {
                made.members[1].node = Name::known("n3");
                (made.choice.lost_work, made.choice.optimal) = ((100.0 + 103.0) / 4.0, true);
            }
            Event::VictimWarned(warned) if *warned.node == *"n1" => {
                let other = if *warned.container == *"hog2" { "hog6" } else { "hog7" };
                (warned.container, warned.node) = (Name::known(other), Name::known("n3"));
            }
            _ => {}
        }
    }
    assert_eq!(check(&harness.cluster, harness.now, &events), []);
    assert_wrong_decision(&harness, &events);
}
