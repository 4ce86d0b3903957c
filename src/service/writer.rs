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
//! up its lease and reads on from the log before it decides anything else.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};
use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;

use super::batch::{Batch, SCHEDULER};
use super::{Committed, Failure, Job, Published, Role, Service, Work, random_ids};
use crate::cluster::command::Command;
use crate::cluster::{Config, Name, Seq};
use crate::planner::Planner;
use crate::store::{Lease, Replay, StoreError};

const JOBS_PER_BATCH: usize = 1_024;
const RETRY: Duration = Duration::from_millis(250);
/// A turn of the writer that is this much overdue was a stall, which is not held against nodes.
const STALL: Duration = Duration::from_secs(1);

pub struct Writer {
    service: Arc<Service>,
    queue: mpsc::Receiver<Job>,
    cycle: Option<Duration>,
    /// Always a state that is in the log.
    committed: Replay,
}

impl Writer {
    pub(super) fn new(
        service: Arc<Service>,
        queue: mpsc::Receiver<Job>,
        cycle: Option<Duration>,
    ) -> Self {
        Self { service, queue, cycle, committed: Replay::default() }
    }

    /// Rebuilds the state, applies the `--config` file, and writes until `stop`. An error at the
    /// start ends it; later ones are ridden out, unless the log itself is damaged.
    pub async fn run(
        mut self,
        file: Option<Config>,
        stop: CancellationToken,
    ) -> anyhow::Result<()> {
        self.committed = self.service.store.state_at(Seq::MAX).await?;
        let mut lease = self.take_lease().await?;
        if let Some(config) = file {
            self.apply_file(&mut lease, config).await?;
        }
        loop {
            self.publish(Role::Leader);
            let Err(error) = self.lead(lease, &stop).await else { return Ok(()) };
            tracing::error!("writes are refused until this is over: {error}");
            self.publish(Role::Standby);
            match stop.run_until_cancelled(self.regain_lease()).await {
                Some(regained) => lease = regained?,
                None => return Ok(()),
            }
        }
    }

    async fn take_lease(&mut self) -> Result<Lease, StoreError> {
        let lease = self.service.store.lease().await?;
        let mut replay = self.committed.clone();
        self.service.store.catch_up(&mut replay).await?;
        self.committed = replay;
        let cluster = &self.committed.cluster;
        self.service.liveness.restart(cluster, self.service.now(cluster));
        Ok(lease)
    }

    async fn regain_lease(&mut self) -> Result<Lease, StoreError> {
        loop {
            while let Ok(job) = self.queue.try_recv() {
                _ = job.reply.send(Err(Failure::NotReady));
            }
            tokio::time::sleep(RETRY).await;
            match self.take_lease().await {
                Err(StoreError::Database(_)) => {}
                outcome => return outcome,
            }
        }
    }

    async fn apply_file(&mut self, lease: &mut Lease, config: Config) -> anyhow::Result<()> {
        let (job, answer) = own_job(Work::Command(Command::ConfigureFromFile { config }));
        self.commit(lease, vec![job], Planner::new(random_ids())).await?;
        answer.await?.map_err(|why| anyhow::anyhow!("--config cannot be applied: {why}"))?;
        Ok(())
    }

    async fn lead(&mut self, mut lease: Lease, stop: &CancellationToken) -> Result<(), StoreError> {
        let period = self.cycle.unwrap_or(STALL);
        let mut cycles = tokio::time::interval(period);
        cycles.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut planner, mut last_turn) = (Planner::new(random_ids()), Instant::now());
        loop {
            let mut jobs = Vec::new();
            tokio::select! {
                () = stop.cancelled() => return Ok(()),
                _ = self.queue.recv_many(&mut jobs, JOBS_PER_BATCH) => {}
                _ = cycles.tick(), if self.cycle.is_some() => jobs.push(own_job(Work::Cycle).0),
            }
            let gap = std::mem::replace(&mut last_turn, Instant::now()).elapsed();
            if gap > period + STALL {
                self.service.liveness.excuse(gap - period);
            }
            planner = self.commit(&mut lease, jobs, planner).await?;
        }
    }

    async fn commit(
        &mut self,
        lease: &mut Lease,
        jobs: Vec<Job>,
        mut planner: Planner,
    ) -> Result<Planner, StoreError> {
        let finished = lease.finished(&self.apps_out_of_memory(&jobs)).await?;
        let (mut batch, service) = (Batch::new(&self.committed, finished), self.service.clone());
        // Deciding can take long, and must not take a thread that serves HTTP.
        let deciding = tokio::task::spawn_blocking(move || {
            let decide = |Job { actor, work, reply }| {
                (reply, batch.decide(&service, &mut planner, &actor, work))
            };
            let answers: Vec<_> = jobs.into_iter().map(decide).collect();
            (batch, answers, planner)
        });
        let (mut batch, answers, planner) = deciding.await.expect("a batch catches its panics");

        if !batch.entries.is_empty() {
            if let Err(error) = lease.append(std::mem::take(&mut batch.entries), &batch.facts).await
            {
                answers
                    .into_iter()
                    .for_each(|(reply, _)| _ = reply.send(Err(Failure::Uncommitted)));
                return Err(error);
            }
            batch.announce();
            self.committed = batch.after;
            self.service.liveness.tidy(&self.committed.cluster);
            self.publish(self.service.role());
        }
        let cluster = self.service.published.borrow().cluster.clone();
        for (reply, answer) in answers {
            _ = reply.send(answer.map(|plan| Committed { cluster: cluster.clone(), plan }));
        }
        Ok(planner)
    }

    /// The apps that jobs name and that are either new or finished, which only the database knows.
    fn apps_out_of_memory(&self, jobs: &[Job]) -> Vec<Name> {
        let named = jobs.iter().flat_map(|job| match &job.work {
            Work::Command(command) => command.apps(),
            Work::Cycle => Vec::new(),
        });
        let absent: BTreeSet<_> =
            named.filter(|app| self.committed.cluster.app_key(app).is_none()).collect();
        absent.into_iter().cloned().collect()
    }

    fn publish(&self, role: Role) {
        let cluster = Arc::new(self.committed.cluster.clone());
        self.service.published.send_replace(Published { cluster, role });
    }
}

fn own_job(work: Work) -> (Job, oneshot::Receiver<Result<Committed, Failure>>) {
    let (reply, answer) = oneshot::channel();
    (Job { actor: Name::known(SCHEDULER), work, reply }, answer)
}
