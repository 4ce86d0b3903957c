//! Grace runs only while the service could tell the node, whatever the clock does.

use std::time::Duration;

use serde_json::json;

use super::harness::{Harness, ask, configure, heartbeat, register};
use crate::audit::verify::{Depth, verify_log};
use crate::cluster::Span;
use crate::service::Mode;
use crate::service::clock::SETTLE;
use crate::service::write::WriteOp;

const SECOND: Duration = Duration::from_secs(1);
const YEAR: Duration = Duration::from_hours(365 * 24);

/// A cluster whose next cycle warns one victim, with 15 s of grace.
async fn contended() -> Harness {
    let mut harness = Harness::new(Mode::Cycling(SECOND)).await;
    let container = |id| json!({"id": id, "app": "greedy", "resources": {"gpu": 2}});
    let full = heartbeat("n1", vec![container("g1"), container("g2")]);
    let apps = [register("greedy", "root.a"), register("starving", "root.b")];
    for write in [configure()].into_iter().chain(apps).chain([full]) {
        harness.run(write).await.unwrap();
    }
    harness
}

async fn warn(harness: &mut Harness) {
    let answers = harness.batch(vec![ask("starving", 1, 2), WriteOp::Cycle], 0).await;
    assert!(answers.iter().all(Result::is_ok));
    assert_eq!(harness.cluster().orders("n1").warn.len(), 1);
}

async fn run_for(harness: &mut Harness, seconds: u64) {
    for _ in 0..seconds {
        harness.pass(SECOND);
        harness.run(WriteOp::Cycle).await.unwrap();
    }
}

#[track_caller]
fn assert_grace_left(harness: &Harness, seconds: i64) {
    let orders = harness.cluster().orders("n1");
    let left: Vec<_> = orders.warn.iter().map(|warning| warning.kill_at - harness.now()).collect();
    assert_eq!(left, [Span::seconds(seconds)], "{orders:?}");
}

fn has_killed(harness: &Harness) -> bool {
    !harness.cluster().orders("n1").kill.is_empty()
}

async fn extensions(harness: &Harness) -> usize {
    harness.log(0).await.iter().filter(|entry| entry.kind == "grace_extended").count()
}

#[tokio::test]
async fn ordinary_latency_extends_nothing() {
    let mut harness = contended().await;
    harness.delay(SECOND / 2);
    warn(&mut harness).await;
    harness.batch(Vec::new(), 0).await;
    run_for(&mut harness, 14).await;
    assert!(!has_killed(&harness));
    run_for(&mut harness, 1).await;
    assert!(has_killed(&harness));
    assert_eq!(extensions(&harness).await, 0);
}

#[tokio::test]
async fn a_freeze_gives_back_its_own_length_and_no_more() {
    let mut harness = contended().await;
    warn(&mut harness).await;
    run_for(&mut harness, 5).await;
    harness.pass(60 * SECOND);
    harness.run(WriteOp::Cycle).await.unwrap();
    assert_grace_left(&harness, 10);
    run_for(&mut harness, 10).await;
    assert!(has_killed(&harness));
    assert_eq!(extensions(&harness).await, 1);
    verify_log(&harness.service.store, &[], Depth::Cheapest, |_| {}).await.unwrap();
}

#[tokio::test]
async fn a_slow_cycle_uses_none_of_the_grace_that_it_gives() {
    let mut harness = contended().await;
    harness.delay(60 * SECOND);
    warn(&mut harness).await;
    harness.run(WriteOp::Cycle).await.unwrap();
    assert_grace_left(&harness, 15);
}

#[tokio::test]
async fn a_service_whose_every_turn_is_slow_still_kills() {
    let mut harness = contended().await;
    warn(&mut harness).await;
    run_for(&mut harness, 1).await;
    for turn in 0..=14 {
        assert!(!has_killed(&harness), "turn {turn}");
        harness.delay(60 * SECOND);
        harness.run(WriteOp::Cycle).await.unwrap();
        harness.batch(Vec::new(), 0).await;
        if turn == 0 {
            assert_grace_left(&harness, 13);
        }
    }
    assert!(has_killed(&harness));
}

#[tokio::test]
async fn a_service_that_never_catches_up_still_kills() {
    let mut harness = contended().await;
    for turn in 0..=16 {
        assert!(!has_killed(&harness), "turn {turn}");
        harness.delay(60 * SECOND);
        harness.batch(vec![ask("starving", 1, 2), WriteOp::Cycle], turn).await;
    }
    assert!(has_killed(&harness));
}

#[tokio::test]
async fn a_brief_step_of_the_clock_kills_nobody_and_stamps_nothing() {
    let mut harness = contended().await;
    warn(&mut harness).await;
    let warned = harness.now();
    harness.step_system_clock(|time| time + YEAR);
    run_for(&mut harness, 2).await;
    harness.run(register("during", "root.a")).await.unwrap();
    harness.step_system_clock(|time| time - YEAR);
    run_for(&mut harness, 1).await;
    harness.run(register("after", "root.a")).await.unwrap();

    assert_grace_left(&harness, 12);
    assert_eq!(harness.cluster().now, warned + Span::seconds(3));
    assert_eq!(extensions(&harness).await, 0);
}

#[tokio::test]
async fn a_lasting_step_of_the_clock_is_followed_and_uses_no_grace() {
    let mut harness = contended().await;
    let start = harness.now();
    harness.step_system_clock(|time| time + YEAR);
    run_for(&mut harness, SETTLE.as_secs() - 5).await;
    warn(&mut harness).await;
    run_for(&mut harness, 6).await;
    assert!(Duration::from(harness.cluster().now - start) > YEAR);
    assert_grace_left(&harness, 10);
}
