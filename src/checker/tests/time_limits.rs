//! Faults in time limits, backfill and the stopping of gangs.

use serde_json::json;

use super::{
    assert_breaks, assert_edit_breaks, assert_wrong_decision, honest_plan, placement, report,
    submit, two_queues,
};
use crate::checker::{Rule, check};
use crate::cluster::event::{KillOrdered, ReservationEnded, StopWarned};
use crate::cluster::{Event, KillCause, Name, Span};
use crate::planner::tests::support::harness::{Harness, parse};

/// A gang of two whose first member has a minute left, and whose second has two.
fn limited() -> Harness {
    let mut harness = Harness::new(two_queues(json!({})));
    submit(&mut harness, "job", "root.a", (2, 1), json!({"min_count": 2, "time_limit": "2m"}));
    report(&mut harness, "n", &[("job", 0, 60), ("job", 1, 0)]);
    harness
}

/// `large` has reserved the node, where two containers reach their limit in an hour.
fn reserved() -> Harness {
    let mut harness = Harness::new(two_queues(json!({"preemptable": false})));
    submit(&mut harness, "job", "root.a", (2, 1), json!({"time_limit": "1h"}));
    report(&mut harness, "n", &[("job", 0, 0), ("job", 1, 0)]);
    submit(&mut harness, "large", "root.b", (1, 4), json!({}));
    harness.cycle(&[]);
    assert_eq!(harness.cluster.reservations.len(), 1);
    harness
}

fn warning(event: &mut Event) -> &mut StopWarned {
    let Event::StopWarned(warned) = event else { panic!("{event:?} is no warning") };
    warned
}

fn kill(cause: KillCause) -> Event {
    let (container, node) = (Name::known("job0"), Name::known("n"));
    Event::KillOrdered(KillOrdered { container, node, app: None, cause })
}

#[test]
fn a_warning_before_the_limit_or_with_too_little_grace() {
    let mut harness = limited();
    harness.wait(60);
    assert_edit_breaks(Rule::Kill, &harness, |events| {
        warning(&mut events[0]).kill_at = harness.now
    });
    assert_edit_breaks(Rule::Kill, &harness, |it| warning(&mut it[1]).cause = KillCause::TimeLimit);
}

#[test]
fn a_warning_for_a_gang_that_is_whole() {
    let mut harness = limited();
    harness.wait(60);
    assert_edit_breaks(Rule::Kill, &harness, |events| _ = events.remove(0));
}

#[test]
fn a_member_or_a_container_past_its_limit_left_running() {
    let mut harness = limited();
    harness.wait(60);
    assert_wrong_decision(&harness, &honest_plan(&harness)[..1]);
    assert_wrong_decision(&harness, &[]);
}

#[test]
fn a_kill_before_the_grace_ends_or_for_another_cause() {
    let mut harness = limited();
    harness.wait(60);
    harness.cycle(&[]);
    harness.now = harness.now + Span::from_millis(14_999);
    assert_breaks(Rule::Kill, &harness, &[kill(KillCause::TimeLimit)]);
    harness.now = harness.now + Span::from_millis(1);
    assert_eq!(check(&harness.cluster, harness.now, &[kill(KillCause::TimeLimit)]), []);
    assert_breaks(Rule::Kill, &harness, &[kill(KillCause::Gang)]);
}

#[test]
fn backfill_that_ends_after_the_start_time_or_never() {
    for (limit, is_legal) in [(Some("3600s"), true), (Some("3601s"), false), (None, false)] {
        let mut harness = reserved();
        submit(&mut harness, "small", "root.a", (1, 1), json!({"time_limit": limit}));
        let violations = check(&harness.cluster, harness.now, &[placement("small", "n")]);
        assert_eq!(violations.iter().all(|it| it.rule != Rule::Reservation), is_legal, "{limit:?}");
    }
}

#[test]
fn backfill_by_a_gang_of_which_one_member_ends_too_late() {
    let with_second_limit = |limit: &str| {
        let mut harness = reserved();
        let spec = |limit| json!({"resources": {"gpu": 1}, "count": 1, "min_count": 1, "time_limit": limit});
        harness.app("gang", "root.a");
        harness.request("gang", "main", spec("1m"));
        harness.request("gang", "second", spec(limit));
        harness
    };
    let events = honest_plan(&with_second_limit("1h"));
    assert_breaks(Rule::Reservation, &with_second_limit("61m"), &events);
}

#[test]
fn a_lapse_of_a_reservation_that_has_a_start_time() {
    let mut harness = reserved();
    harness.wait(3_000);
    assert!(
        harness.cluster.config.reservation_timeout.0.is_some_and(|it| it < Span::seconds(3_000))
    );
    let ended = json!({"node": "n", "app": "large", "request": "main", "cause": "no_progress"});
    let lapse = Event::ReservationEnded(parse::<ReservationEnded>(ended));
    assert_breaks(Rule::Reservation, &harness, &[lapse]);
}
