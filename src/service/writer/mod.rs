//! The one writer: order, stamp, commit, answer.
//!
//! A transaction for each command would cap the service at the rate at which the disk syncs. So
//! the writer takes every write that is waiting, decides them in turn on a clone of the state, and
//! commits their events together. While it does, the next batch gathers by itself: an idle
//! service adds no delay, and a busy one syncs once for many.
//!
//! Only after the commit does the clone become the state, for the writer and for readers, and only
//! then is anyone answered. If the commit fails the clone is dropped, so memory is never ahead of
//! the log. It may be behind, since a commit can fail and still have happened, so the writer gives
//! up its lease and reads on from the log before it decides anything else. `election` says how it
//! gets the lease.

mod batch;
mod commit;
mod cycle_timer;
mod election;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use self::cycle_timer::{CycleTimer, ticks};
pub use self::election::LeaderOptions;
use super::clock::{Readings, machine_readings};
use super::ids::random_ids;
use super::liveness::PULSE;
use super::published::{Leadership, Published};
use super::write::{Committed, MIRROR, PendingWrite, SCHEDULER, WriteOp};
use super::{Mode, Service, ServiceError};
use crate::cluster::command::Command;
use crate::cluster::{Cluster, Name};
use crate::planner::Planner;
use crate::store::{Lease, Replay, Store, StoreError};

const WRITES_PER_BATCH: usize = 1_024;

pub struct Writer {
    service: Arc<Service>,
    queue: mpsc::Receiver<PendingWrite>,
    cycle: Option<Duration>,
    /// This is always a state that is in the log.
    pub(super) committed: Replay,
    pub(super) planner: Arc<Mutex<Planner>>,
}

impl Writer {
    pub fn new(store: Store, mode: Mode) -> Self {
        Self::with_readings(store, mode, machine_readings())
    }

    pub(super) fn with_readings(store: Store, mode: Mode, readings: Readings) -> Self {
        let (service, queue) = Service::new(store, &mode, readings);
        let cycle = if let Mode::Cycling(period) = mode { Some(period) } else { None };
        Self { service, queue, cycle, committed: Replay::default(), planner: new_planner() }
    }

    /// The handle through which callers reach this writer. It is not ready until [`Self::run`] is.
    pub fn service(&self) -> Arc<Service> {
        self.service.clone()
    }

    /// Commits a command of the service's own, before it takes any other.
    async fn commit_own(
        &mut self,
        lease: &mut Lease,
        command: Command,
    ) -> Result<Result<(), ServiceError>, StoreError> {
        let (mut write, answer) = own_write(WriteOp::Command(command));
        if self.service.is_mirror() {
            write.actor = Name::known(MIRROR);
        }
        self.turn(lease, vec![write]).await?;
        Ok(answer.await.unwrap_or(Err(ServiceError::Fault)).map(drop))
    }

    /// Writes until `stop`, or until the lease is in doubt.
    async fn lead(&mut self, mut lease: Lease, stop: &CancellationToken) -> Result<(), StoreError> {
        let cluster = &self.committed.cluster;
        self.service.liveness.restart(cluster, self.service.now(cluster));
        self.publish(Leadership::Leader(lease.handle()));
        self.planner = new_planner();

        let first_after = time_to_hear_from_nodes(&self.committed.cluster).unwrap_or_default();
        let mut cycles = CycleTimer::new(self.cycle.unwrap_or(PULSE), first_after);
        let mut pulses = ticks(PULSE);
        loop {
            let mut writes = Vec::new();
            let cluster = &self.committed.cluster;
            let state = || (cluster.clone(), self.service.now(cluster));
            let gathering = stop.run_until_cancelled(async {
                tokio::select! {
                    _ = self.queue.recv_many(&mut writes, WRITES_PER_BATCH) => {}
                    () = cycles.due(&self.planner, state), if self.cycle.is_some() => {
                        writes.push(own_write(WriteOp::Cycle).0);
                    }
                    _ = pulses.tick() => {}
                }
            });
            let Some(()) = lease.keep_during(gathering).await? else { return Ok(()) };
            let began = Instant::now();
            // A cycle should know of the heartbeats in its own batch.
            let is_cycle = |write: &PendingWrite| matches!(write.op, WriteOp::Cycle);
            writes.sort_by_key(is_cycle);
            let has_cycle = writes.last().is_some_and(is_cycle);
            cycles.note_writes(writes.len());
            self.turn(&mut lease, writes).await?;
            if has_cycle {
                let has_work_left = self.planner.lock().await.has_work_left();
                cycles.note_cycle(began.elapsed(), has_work_left, self.queue.len());
            }
        }
    }

    /// Records that the writer is running, and commits `writes`, after giving back any grace that a
    /// stall used up.
    pub(super) async fn turn(
        &mut self,
        lease: &mut Lease,
        mut writes: Vec<PendingWrite>,
    ) -> Result<(), StoreError> {
        let now = self.service.now(&self.committed.cluster);
        self.service.liveness.pulse();
        self.service.grace.tick(now);
        if self.service.grace.stall(now).is_some() {
            writes.insert(0, own_write(WriteOp::ExtendGrace).0);
        }
        self.commit(lease, writes, now).await
    }

    pub(super) fn publish(&self, leadership: Leadership) {
        let cluster = Arc::new(self.committed.cluster.clone());
        self.service.published.send_replace(Published { cluster, leadership });
    }

    /// Serves reads only, and turns away the writes that were waiting.
    fn stand_by(&mut self, leader: Option<Arc<str>>) {
        self.publish(Leadership::Standby(leader));
        self.service.metrics.became_standby();
        while let Ok(write) = self.queue.try_recv() {
            _ = write.reply.send(Err(ServiceError::NotReady));
        }
    }
}

fn new_planner() -> Arc<Mutex<Planner>> {
    Arc::new(Mutex::new(Planner::new(random_ids())))
}

/// The log may be a restored one, whose pending units are running by now. So the first cycle waits
/// for two heartbeats of the nodes that promise frequent ones.
fn time_to_hear_from_nodes(cluster: &Cluster) -> Option<Duration> {
    const LONGEST: Duration = Duration::from_secs(5);
    let intervals = cluster.nodes.iter().filter_map(|(_, node)| node.interval);
    intervals.map(|interval| Duration::from(interval * 2)).filter(|&wait| wait <= LONGEST).max()
}

pub(super) fn own_write(
    op: WriteOp,
) -> (PendingWrite, oneshot::Receiver<Result<Committed, ServiceError>>) {
    let (reply, answer) = oneshot::channel();
    (PendingWrite { actor: Name::known(SCHEDULER), op, reply }, answer)
}
