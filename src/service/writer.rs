//! The one writer: order, stamp, commit, answer.
//!
//! A transaction for each command would cap the service at the rate at which the disk syncs. So
//! the writer takes every job that is waiting, decides them in turn on a clone of the state, and
//! commits their events together. While it does, the next batch gathers by itself: an idle
//! service adds no delay, and a busy one syncs once for many.
//!
//! Only after the commit does the clone become the state, for the writer and for readers, and only
//! then is anyone answered. If the commit fails the clone is dropped, so memory is never ahead of
//! the log. It may be behind, since a commit can fail and still have happened, so the writer gives
//! up its lease and reads on from the log before it decides anything else. How it comes by
//! the lease is in `succession`.
//!
//! If the database is sound but refuses a batch's rows, the writer keeps the lease and decides each
//! half of the batch again, until the job at fault is alone. Only that job fails.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};
use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;

use super::batch::{Batch, SCHEDULER};
use super::liveness::PULSE;
use super::{Committed, Failure, Job, Published, Service, Standing, Work, random_ids};
use crate::cluster::command::{Command, Finished};
use crate::cluster::{Config, Name, Time};
use crate::planner::{Plan, Planner};
use crate::store::{Lease, Replay, StoreError};

const JOBS_PER_BATCH: usize = 1_024;

type Answer = Result<Option<Plan>, Failure>;

pub struct Writer {
    pub(super) service: Arc<Service>,
    queue: mpsc::Receiver<Job>,
    cycle: Option<Duration>,
    /// Always a state that is in the log.
    pub(super) committed: Replay,
}

impl Writer {
    pub(super) fn new(
        service: Arc<Service>,
        queue: mpsc::Receiver<Job>,
        cycle: Option<Duration>,
    ) -> Self {
        Self { service, queue, cycle, committed: Replay::default() }
    }

    pub(super) async fn apply_file(
        &mut self,
        lease: &mut Lease,
        config: Config,
    ) -> Result<Result<(), Failure>, StoreError> {
        let (job, answer) = own_job(Work::Command(Command::ConfigureFromFile { config }));
        self.turn(lease, vec![job], Planner::new(random_ids())).await?;
        Ok(answer.await.unwrap_or(Err(Failure::Fault)).map(drop))
    }

    /// Writes until `stop`, or until the lease is in doubt.
    pub(super) async fn lead(
        &mut self,
        mut lease: Lease,
        stop: &CancellationToken,
    ) -> Result<(), StoreError> {
        let cluster = &self.committed.cluster;
        self.service.liveness.restart(cluster, self.service.now(cluster));
        self.publish(Standing::Leader(lease.tenure()));

        let period = self.cycle.unwrap_or(PULSE);
        let [mut cycles, mut pulses] = [period, PULSE].map(|period| {
            let mut ticks = tokio::time::interval(period);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            ticks
        });
        let mut planner = Planner::new(random_ids());
        loop {
            let mut jobs = Vec::new();
            let gathering = stop.run_until_cancelled(async {
                tokio::select! {
                    _ = self.queue.recv_many(&mut jobs, JOBS_PER_BATCH) => {}
                    _ = cycles.tick(), if self.cycle.is_some() => jobs.push(own_job(Work::Cycle).0),
                    _ = pulses.tick() => {}
                }
            });
            let Some(()) = lease.keep_during(gathering).await? else { return Ok(()) };
            let began = Instant::now();
            let is_cycle = matches!(jobs[..], [Job { work: Work::Cycle, .. }]);
            planner = self.turn(&mut lease, jobs, planner).await?;
            // Cycles that take their whole period would leave one batch of writes between each two.
            if is_cycle && began.elapsed() > period / 2 {
                cycles.reset_after(period / 2);
            }
        }
    }

    /// Shows that the writer is at its post, and commits `jobs` after any grace that is owed.
    pub(super) async fn turn(
        &mut self,
        lease: &mut Lease,
        mut jobs: Vec<Job>,
        planner: Planner,
    ) -> Result<Planner, StoreError> {
        let now = self.service.now(&self.committed.cluster);
        self.service.liveness.pulse();
        self.service.grace.look(now);
        if self.service.grace.gap(now).is_some() {
            jobs.insert(0, own_job(Work::ExtendGrace).0);
        }
        self.commit(lease, jobs, planner, now).await
    }

    /// Decides `jobs` in their order at the time `now`, commits them and answers them.
    async fn commit(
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
        lease.append(std::mem::take(&mut batch.entries), &batch.facts).await?;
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

    pub(super) fn publish(&self, standing: Standing) {
        let cluster = Arc::new(self.committed.cluster.clone());
        self.service.published.send_replace(Published { cluster, standing });
    }

    /// Serves reads only, and turns away the writes that were waiting.
    pub(super) fn stand_by(&mut self, leader: Option<Arc<str>>) {
        self.publish(Standing::Standby(leader));
        self.service.metrics.stood_by();
        while let Ok(job) = self.queue.try_recv() {
            _ = job.reply.send(Err(Failure::NotReady));
        }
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

pub(super) fn own_job(work: Work) -> (Job, oneshot::Receiver<Result<Committed, Failure>>) {
    let (reply, answer) = oneshot::channel();
    (Job { actor: Name::known(SCHEDULER), work, reply }, answer)
}
