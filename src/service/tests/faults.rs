//! Faults that cannot be caused from outside.

use super::rig::{Rig, heartbeat, register};
use crate::cluster::Time;
use crate::service::{Failure, Mode, Work};

#[tokio::test]
async fn a_cycle_that_panics_fails_alone_and_is_shown_until_one_succeeds() {
    let mut rig = Rig::new(Mode::Manual).await;
    rig.run(heartbeat("n1", Vec::new())).await.unwrap();
    let (node, no_container) = (rig.cluster().node_key("n1").unwrap(), (Time::default(), 99));
    rig.writer.committed.cluster.index.unreported.insert(no_container, node);

    let jobs = vec![register("a", "root.default"), Work::Cycle, register("b", "root.default")];
    let answers = rig.batch(jobs, 0).await;
    assert!(matches!(answers[..], [Ok(()), Err(Failure::Fault), Ok(())]), "{answers:?}");
    assert!(rig.service.metrics.last_cycle_failed());

    rig.writer.committed.cluster.index.unreported.clear();
    rig.run(Work::Cycle).await.unwrap();
    assert!(!rig.service.metrics.last_cycle_failed());
}

#[tokio::test]
#[should_panic(expected = "the writer goes on: Database")]
async fn a_log_that_has_moved_on_is_not_blamed_on_a_job() {
    let mut rig = Rig::new(Mode::Manual).await;
    rig.sql("INSERT INTO events VALUES (1, 0, '', 1, '', '', '', 'other', NULL, NULL)").await;
    _ = rig.run(register("a", "root.default")).await;
}
