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

pub mod batch;
pub mod commit;
pub mod election;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};
use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;

use self::batch::SCHEDULER;
use super::liveness::PULSE;
use super::{Committed, Failure, Job, MIRROR, Published, Service, Standing, Work, random_ids};
use crate::cluster::command::Command;
use crate::cluster::{Cluster, Name};
use crate::planner::Planner;
use crate::store::{Lease, Replay, StoreError};

const JOBS_PER_BATCH: usize = 1_024;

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

    /// Commits a command of the service's own, before it takes any other.
    pub(super) async fn prepare(
        &mut self,
        lease: &mut Lease,
        command: Command,
    ) -> Result<Result<(), Failure>, StoreError> {
        let (mut job, answer) = own_job(Work::Command(command));
        if self.service.is_mirror() {
            job.actor = Name::known(MIRROR);
        }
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
        self.publish(Standing::Leader(lease.handle()));

        let period = self.cycle.unwrap_or(PULSE);
        let [mut cycles, mut pulses] = [period, PULSE].map(|period| {
            let mut ticks = tokio::time::interval(period);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            ticks
        });
        if let Some(wait) = time_to_hear_from_nodes(&self.committed.cluster) {
            cycles.reset_after(wait);
        }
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

/// The log may be a restored one, whose pending units are running by now. So the first cycle waits
/// for two heartbeats of the nodes that promise frequent ones.
fn time_to_hear_from_nodes(cluster: &Cluster) -> Option<Duration> {
    const LONGEST: Duration = Duration::from_secs(5);
    let intervals = cluster.nodes.iter().filter_map(|(_, node)| node.interval);
    intervals.map(|interval| Duration::from(interval * 2)).filter(|&wait| wait <= LONGEST).max()
}

pub(super) fn own_job(work: Work) -> (Job, oneshot::Receiver<Result<Committed, Failure>>) {
    let (reply, answer) = oneshot::channel();
    (Job { actor: Name::known(SCHEDULER), work, reply }, answer)
}
