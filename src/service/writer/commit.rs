//! Taking one batch from its jobs to their answers.
//!
//! If the database is sound but refuses a batch's rows, the writer keeps the lease and decides each
//! half of the batch again, until the job at fault is alone. Only that job fails.

use std::collections::BTreeSet;
use std::time::Instant;

use super::batch::Batch;
use crate::cluster::command::Finished;
use crate::cluster::{Name, Plan, Time};
use crate::planner::Planner;
use crate::service::{Committed, Failure, Job, Work, Writer, random_ids};
use crate::store::{Lease, StoreError};

type Answer = Result<Option<Plan>, Failure>;

impl Writer {
    /// Decides `jobs` in their order at the time `now`, commits them and answers them.
    pub(super) async fn commit(
        &mut self,
        lease: &mut Lease,
        jobs: Vec<Job>,
        mut planner: Planner,
        now: Time,
    ) -> Result<Planner, StoreError> {
        let mut parts = vec![jobs];
        while let Some(jobs) = parts.pop().filter(|jobs| !jobs.is_empty()) {
            let (batch, mut decided, kept) = self.decide(lease, jobs, planner, now).await?;
            planner = kept;
            let (has_events, extended) = (!batch.entries.is_empty(), batch.extended > 0);
            match self.store(lease, batch).await {
                Ok(()) => {
                    let (grace, end) =
                        (&self.service.grace, self.service.now(&self.committed.cluster));
                    let is_extension = |(job, answer): &(Job, Answer)| {
                        matches!((&job.work, answer), (Work::ExtendGrace, Ok(_)))
                    };
                    if grace.gap(now).is_none() || decided.iter().any(is_extension) {
                        grace.committed(now, extended, end);
                    }
                    decided.into_iter().for_each(|(job, answer)| self.answer(job, answer));
                }
                Err(refusal @ StoreError::Refused(_)) => {
                    // The planner may be resting on a state that was never committed.
                    planner = Planner::new(random_ids());
                    if decided.len() > 1 {
                        let halves = [decided.split_off(decided.len() / 2), decided];
                        parts.extend(halves.map(|half| half.into_iter().map(|it| it.0).collect()));
                    } else if let Some((job, _)) = decided.pop() {
                        tracing::error!(actor = %job.actor, "one write failed: {refusal}");
                        self.answer(job, Err(Failure::Fault));
                    }
                }
                Err(error) => {
                    for (job, _) in decided.into_iter().filter(|_| has_events) {
                        self.answer(job, Err(Failure::Uncommitted));
                    }
                    return Err(error);
                }
            }
        }
        Ok(planner)
    }

    async fn decide(
        &self,
        lease: &mut Lease,
        jobs: Vec<Job>,
        mut planner: Planner,
        now: Time,
    ) -> Result<(Batch, Vec<(Job, Answer)>, Planner), StoreError> {
        let finished = self.finished_among(lease, named_apps(&jobs)).await?;
        let mut batch = Batch::new(&self.committed, finished, now);
        let service = self.service.clone();
        // Deciding can take long, and must not take a thread that serves HTTP.
        let deciding = tokio::task::spawn_blocking(move || {
            let decide = |mut job: Job| {
                let answer = batch.decide(&service, &mut planner, &job.actor, &mut job.work);
                (job, answer)
            };
            let decided = jobs.into_iter().map(decide).collect();
            (batch, decided, planner)
        });
        Ok(lease.keep_during(deciding).await?.expect("a batch catches its panics"))
    }

    /// A finished app that is still in memory counts too, since it may leave in mid-batch.
    async fn finished_among(
        &self,
        lease: &mut Lease,
        apps: BTreeSet<Name>,
    ) -> Result<Finished, StoreError> {
        let cluster = &self.committed.cluster;
        let (mut leaving, mut absent) = (Vec::new(), Vec::new());
        for app in apps {
            match cluster.app_key(&app) {
                Some(key) if cluster.apps[key].finished.is_some() => leaving.push(app),
                Some(_) => {}
                None => absent.push(app),
            }
        }
        Ok(lease.finished(&absent).await?.into_iter().chain(leaving).collect())
    }

    /// Makes a batch durable, and then the state.
    async fn store(&mut self, lease: &mut Lease, mut batch: Batch) -> Result<(), StoreError> {
        if batch.entries.is_empty() {
            // "Nothing to change" is true only if nobody else has written meanwhile.
            return lease.confirm().await;
        }
        let began = Instant::now();
        lease.append(std::mem::take(&mut batch.entries), &batch.audit_rows).await?;
        self.service.metrics.committed(&self.committed.cluster, &batch, began.elapsed());
        batch.announce();
        self.committed = batch.after;
        self.service.liveness.tidy(&self.committed.cluster);
        let standing = self.service.published.borrow().standing.clone();
        self.publish(standing);
        Ok(())
    }

    fn answer(&self, job: Job, answer: Answer) {
        self.service.metrics.answered(&job.work, matches!(answer, Err(Failure::Fault)));
        let cluster = self.service.published.borrow().cluster.clone();
        _ = job.reply.send(answer.map(|plan| Committed { cluster, plan }));
    }
}

fn named_apps(jobs: &[Job]) -> BTreeSet<Name> {
    let named = jobs.iter().flat_map(|job| match &job.work {
        Work::Command(command) => command.apps(),
        Work::Procedure(steps) | Work::Observation(steps, _) => steps.apps.iter().collect(),
        Work::Cycle | Work::ExtendGrace => Vec::new(),
    });
    named.cloned().collect()
}
