//! Taking one batch from its writes to their answers.
//!
//! If the database is sound but refuses a batch's rows, the writer keeps the lease and decides each
//! half of the batch again, until the write at fault is alone. Only that write fails.

use std::collections::BTreeSet;
use std::time::Instant;

use super::Writer;
use super::batch::Batch;
use crate::cluster::command::Finished;
use crate::cluster::{Name, Time};
use crate::service::ServiceError;
use crate::service::ids::random_ids;
use crate::service::liveness::PULSE;
use crate::service::write::{Committed, Cycled, PendingWrite, WriteOp};
use crate::store::{Lease, StoreError};

type Answer = Result<Option<Cycled>, ServiceError>;

impl Writer {
    /// Decides `writes` in their order at the time `now`, commits them and answers them.
    pub(super) async fn commit(
        &mut self,
        lease: &mut Lease,
        writes: Vec<PendingWrite>,
        now: Time,
    ) -> Result<(), StoreError> {
        let mut parts = vec![writes];
        while let Some(writes) = parts.pop().filter(|writes| !writes.is_empty()) {
            let (batch, mut decided) = self.decide(lease, writes, now).await?;
            let has_events = !batch.entries.is_empty();
            let extended = batch.extended > 0;
            match self.store(lease, batch).await {
                Ok(()) => {
                    let grace = &self.service.grace;
                    let end = self.service.now(&self.committed.cluster);
                    let is_extension = |(write, answer): &(PendingWrite, Answer)| {
                        matches!((&write.op, answer), (WriteOp::ExtendGrace, Ok(_)))
                    };
                    if grace.stall(now).is_none() || decided.iter().any(is_extension) {
                        grace.committed(now, extended, end);
                    }
                    decided.into_iter().for_each(|(write, answer)| self.answer(write, answer));
                }
                Err(refusal @ StoreError::Refused(_)) => {
                    self.planner.lock().await.start_over(random_ids());
                    if decided.len() > 1 {
                        let halves = [decided.split_off(decided.len() / 2), decided];
                        parts.extend(halves.map(|half| half.into_iter().map(|it| it.0).collect()));
                    } else if let Some((write, _)) = decided.pop() {
                        tracing::error!(actor = %write.actor, "one write failed: {refusal}");
                        self.answer(write, Err(ServiceError::Fault));
                    }
                }
                Err(error) => {
                    for (write, _) in decided.into_iter().filter(|_| has_events) {
                        self.answer(write, Err(ServiceError::Uncommitted));
                    }
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    async fn decide(
        &self,
        lease: &mut Lease,
        writes: Vec<PendingWrite>,
        now: Time,
    ) -> Result<(Batch, Vec<(PendingWrite, Answer)>), StoreError> {
        let finished = self.finished_among(lease, named_apps(&writes)).await?;
        let mut batch = Batch::new(&self.committed, finished, now);
        let (service, planner) = (self.service.clone(), self.planner.clone());
        // Deciding can take long, and must not take a thread that serves HTTP.
        let deciding = tokio::task::spawn_blocking(move || {
            let decide = |mut write: PendingWrite| {
                let answer = batch.decide(&service, &planner, &write.actor, &mut write.op);
                (write, answer)
            };
            let decided = writes.into_iter().map(decide).collect();
            (batch, decided)
        });
        let deciding = self.listen_during(deciding);
        Ok(lease.keep_during(deciding).await?.expect("a batch catches its panics"))
    }

    /// Heartbeats are answered or queued while a batch is decided, so that time counts against a
    /// node that sends none. It does not once the queue is full.
    async fn listen_during<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            match tokio::time::timeout(PULSE, &mut work).await {
                Ok(done) => return done,
                Err(_) if self.queue.capacity() > 0 => self.service.liveness.pulse(),
                Err(_) => {}
            }
        }
    }

    /// Which of `apps` have finished. One that is still in memory counts too, since it may leave
    /// the state during the batch.
    async fn finished_among(
        &self,
        lease: &mut Lease,
        apps: BTreeSet<Name>,
    ) -> Result<Finished, StoreError> {
        let cluster = &self.committed.cluster;
        let mut leaving = Vec::new();
        let mut absent = Vec::new();
        for app in apps {
            match cluster.app_key(&app) {
                Some(key) => leaving.extend(cluster.apps[key].result().map(|result| (app, result))),
                None => absent.push(app),
            }
        }
        Ok(lease.finished(&absent).await?.into_iter().chain(leaving).collect())
    }

    /// Makes a batch durable, and then publishes its state.
    async fn store(&mut self, lease: &mut Lease, mut batch: Batch) -> Result<(), StoreError> {
        if batch.entries.is_empty() {
            // "Nothing to change" is true only if nobody else has written meanwhile.
            return lease.confirm().await;
        }
        let began = Instant::now();
        lease.append(std::mem::take(&mut batch.entries), &batch.audit_rows).await?;
        self.service.metrics.committed(
            &self.committed.cluster,
            &batch.audit_rows,
            batch.advised,
            began.elapsed(),
        );
        batch.announce();
        self.committed = batch.after;
        self.service.liveness.forget_departed(&self.committed.cluster);
        let leadership = self.service.published.borrow().leadership.clone();
        self.publish(leadership);
        Ok(())
    }

    fn answer(&self, write: PendingWrite, answer: Answer) {
        self.service.metrics.answered(&write.op, matches!(answer, Err(ServiceError::Fault)));
        let cluster = self.service.published.borrow().cluster.clone();
        _ = write.reply.send(answer.map(|cycled| Committed { cluster, cycled }));
    }
}

fn named_apps(writes: &[PendingWrite]) -> BTreeSet<Name> {
    let named = writes.iter().flat_map(|write| match &write.op {
        WriteOp::Command(command) => command.apps(),
        WriteOp::Procedure(steps) | WriteOp::Observation(steps, _) => steps.apps.iter().collect(),
        WriteOp::Cycle | WriteOp::ExtendGrace => Vec::new(),
    });
    named.cloned().collect()
}
