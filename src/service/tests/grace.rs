//! Grace runs only while the service could tell the node, whatever the clock does.

use std::time::Duration;

use serde_json::json;

use super::rig::{Rig, ask, configure, heartbeat, register};
use crate::cluster::Span;
use crate::service::clock::SETTLE;
use crate::service::{Mode, Work};

const SECOND: Duration = Duration::from_secs(1);
const YEAR: Duration = Duration::from_hours(365 * 24);

/// A cluster whose next cycle warns one victim, with 15 s of grace.
async fn contended() -> Rig {
    let mut rig = Rig::new(Mode::Cycling(SECOND)).await;
    let container = |id| json!({"id": id, "app": "greedy", "resources": {"gpu": 2}});
    let full = heartbeat("n1", vec![container("g1"), container("g2")]);
    let apps = [register("greedy", "root.a"), register("starving", "root.b")];
    for job in [configure()].into_iter().chain(apps).chain([full]) {
        rig.run(job).await.unwrap();
    }
    rig
}

async fn warn(rig: &mut Rig) {
    let answers = rig.batch(vec![ask("starving", 1, 2), Work::Cycle], 0).await;
    assert!(answers.iter().all(Result::is_ok));
    assert_eq!(rig.cluster().orders("n1").warn.len(), 1);
}

async fn run_for(rig: &mut Rig, seconds: u64) {
    for _ in 0..seconds {
        rig.pass(SECOND);
        rig.run(Work::Cycle).await.unwrap();
    }
}

#[track_caller]
fn assert_grace_left(rig: &Rig, seconds: i64) {
    let orders = rig.cluster().orders("n1");
    let left: Vec<_> = orders.warn.iter().map(|warning| warning.kill_at - rig.now()).collect();
    assert_eq!(left, [Span::seconds(seconds)], "{orders:?}");
}

fn has_killed(rig: &Rig) -> bool {
    !rig.cluster().orders("n1").kill.is_empty()
}

async fn extensions(rig: &Rig) -> usize {
    rig.log(0).await.iter().filter(|entry| entry.kind == "grace_extended").count()
}

#[tokio::test]
async fn ordinary_latency_extends_nothing() {
    let mut rig = contended().await;
    rig.delay(SECOND / 2);
    warn(&mut rig).await;
    rig.batch(Vec::new(), 0).await;
    run_for(&mut rig, 14).await;
    assert!(!has_killed(&rig));
    run_for(&mut rig, 1).await;
    assert!(has_killed(&rig));
    assert_eq!(extensions(&rig).await, 0);
}

#[tokio::test]
async fn a_freeze_gives_back_its_own_length_and_no_more() {
    let mut rig = contended().await;
    warn(&mut rig).await;
    run_for(&mut rig, 5).await;
    rig.pass(60 * SECOND);
    rig.run(Work::Cycle).await.unwrap();
    assert_grace_left(&rig, 10);
    run_for(&mut rig, 10).await;
    assert!(has_killed(&rig));
    assert_eq!(extensions(&rig).await, 1);
    crate::audit::verify::verify_log(&rig.service.store, &[], |_| {}).await.unwrap();
}

#[tokio::test]
async fn a_slow_cycle_uses_none_of_the_grace_that_it_gives() {
    let mut rig = contended().await;
    rig.delay(60 * SECOND);
    warn(&mut rig).await;
    rig.run(Work::Cycle).await.unwrap();
    assert_grace_left(&rig, 15);
}

#[tokio::test]
async fn a_service_whose_every_turn_is_slow_still_kills() {
    let mut rig = contended().await;
    warn(&mut rig).await;
    run_for(&mut rig, 1).await;
    for turn in 0..=14 {
        assert!(!has_killed(&rig), "turn {turn}");
        rig.delay(60 * SECOND);
        rig.run(Work::Cycle).await.unwrap();
        rig.batch(Vec::new(), 0).await;
        if turn == 0 {
            assert_grace_left(&rig, 13);
        }
    }
    assert!(has_killed(&rig));
}

#[tokio::test]
async fn a_service_that_never_catches_up_still_kills() {
    let mut rig = contended().await;
    for turn in 0..=16 {
        assert!(!has_killed(&rig), "turn {turn}");
        rig.delay(60 * SECOND);
        rig.batch(vec![ask("starving", 1, 2), Work::Cycle], turn).await;
    }
    assert!(has_killed(&rig));
}

#[tokio::test]
async fn a_brief_step_of_the_clock_kills_nobody_and_stamps_nothing() {
    let mut rig = contended().await;
    warn(&mut rig).await;
    let warned = rig.now();
    rig.step_system_clock(|time| time + YEAR);
    run_for(&mut rig, 2).await;
    rig.run(register("during", "root.a")).await.unwrap();
    rig.step_system_clock(|time| time - YEAR);
    run_for(&mut rig, 1).await;
    rig.run(register("after", "root.a")).await.unwrap();

    assert_grace_left(&rig, 12);
    assert_eq!(rig.cluster().now, warned + Span::seconds(3));
    assert_eq!(extensions(&rig).await, 0);
}

#[tokio::test]
async fn a_lasting_step_of_the_clock_is_followed_and_uses_no_grace() {
    let mut rig = contended().await;
    let start = rig.now();
    rig.step_system_clock(|time| time + YEAR);
    run_for(&mut rig, SETTLE.as_secs() - 5).await;
    warn(&mut rig).await;
    run_for(&mut rig, 6).await;
    assert!(Duration::from(rig.cluster().now - start) > YEAR);
    assert_grace_left(&rig, 10);
}
