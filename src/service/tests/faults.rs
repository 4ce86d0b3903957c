//! Faults that cannot be caused from outside.

use std::time::Duration;

use super::harness::{Harness, heartbeat, register};
use crate::cluster::{Name, Span, Time};
use crate::service::write::WriteOp;
use crate::service::{Mode, Procedure, ServiceError};

#[tokio::test]
async fn a_cycle_that_panics_fails_alone_and_is_shown_until_one_succeeds() {
    let mut harness = Harness::new(Mode::Manual).await;
    harness.run(heartbeat("n1", Vec::new())).await.unwrap();
    let node = harness.cluster().node_key("n1").unwrap();
    let no_container = (Time::default(), 99);
    harness.writer.committed.cluster.index.unreported.insert(no_container, node);

    let writes = vec![register("a", "root.default"), WriteOp::Cycle, register("b", "root.default")];
    let answers = harness.batch(writes, 0).await;
    assert!(matches!(answers[..], [Ok(()), Err(ServiceError::Fault), Ok(())]), "{answers:?}");
    assert!(harness.service.metrics.last_cycle_failed());

    harness.writer.committed.cluster.index.unreported.clear();
    harness.run(WriteOp::Cycle).await.unwrap();
    assert!(!harness.service.metrics.last_cycle_failed());
}

#[tokio::test]
async fn a_slow_batch_does_not_keep_a_silent_node_alive() {
    let mut harness = Harness::new(Mode::Cycling(Duration::from_secs(1))).await;
    harness.run(heartbeat("n1", Vec::new())).await.unwrap();
    let service = harness.service.clone();
    let until_silent = Procedure::new(Vec::new(), move |tx, _| {
        let is_silent = |_| {
            std::thread::sleep(Duration::from_millis(50));
            service.liveness.silent_for(&Name::known("n1"), tx.now) > Some(Span::seconds(1))
        };
        assert!((0..600).any(is_silent), "the time of the batch is not counted");
        Ok(())
    });
    harness.run(WriteOp::Procedure(until_silent)).await.unwrap();
}

#[tokio::test]
#[should_panic(expected = "the writer goes on: Database")]
async fn a_log_that_has_moved_on_is_not_blamed_on_a_write() {
    let mut harness = Harness::new(Mode::Manual).await;
    harness.sql("INSERT INTO events VALUES (1, 0, '', 1, '', '', '', 'other', NULL, NULL)").await;
    _ = harness.run(register("a", "root.default")).await;
}
