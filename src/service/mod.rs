//! The running scheduler: one writer, and any number of readers of what it has committed.

mod clock;
mod grace;
mod history_queries;
mod limiter;
mod liveness;
mod metrics;
mod mirror;
mod procedure;
mod snapshots;
#[cfg(test)]
mod tests;
mod writer;

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot, watch};

use self::clock::{Clock, Readings, machine_readings};
use self::grace::Grace;
pub use self::history_queries::Moment;
use self::limiter::ConcurrencyLimiter;
use self::liveness::Liveness;
use self::metrics::Metrics;
pub use self::mirror::{MIRROR, Mode};
pub use self::procedure::Procedure;
pub use self::writer::Writer;
pub use self::writer::batch::SCHEDULER;
pub use self::writer::election::LeaderOptions;
use crate::api::MirrorStatus;
use crate::cluster::command::{Command, Heartbeat, Orders};
use crate::cluster::{Cluster, Ids, Name, Plan, Refusal, Seq, Span, Time, Transaction};
use crate::store::{LeaseHandle, LeaseStatus, Store, StoreError};

/// Writes that may wait for the writer. More are turned away.
const WAITING_WRITES: usize = 8_192;
/// Costly reads that run at once, and that may be under way in all.
const RUNNING_COMPUTATIONS: usize = 2;
const ADMITTED_COMPUTATIONS: usize = 128;
/// Rewinds, what-ifs and verifications that may be under way. One runs at a time.
const ADMITTED_INQUIRIES: usize = 32;

/// Why a call got no answer.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the service is overloaded; nothing was changed")]
    Overloaded,
    #[error("the service is not ready; nothing was changed")]
    NotReady,
    #[error("this instance is a standby; the leader is at {0}")]
    Elsewhere(Arc<str>),
    #[error(
        "this instance cannot write now, and knows of no leader's address; nothing was changed"
    )]
    Leaderless,
    #[error("this is a read-only mirror of another scheduler's cluster; nothing was changed")]
    Mirror,
    #[error(
        "the log could not be written, so the change may or may not have been made; it is safe to repeat the call"
    )]
    Uncommitted,
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("a fault in the service stopped this call; nothing was changed")]
    Fault,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Rebuilding the state.
    Starting,
    Leader,
    /// Serving reads, while it cannot write.
    Standby,
}

/// What readers see: only ever a state that is in the log.
#[derive(Clone)]
struct Published {
    cluster: Arc<Cluster>,
    standing: Standing,
}

#[derive(Clone)]
enum Standing {
    Starting,
    Leader(LeaseHandle),
    /// With the leader's URL, if there is a leader and it advertises one.
    Standby(Option<Arc<str>>),
}

#[allow(clippy::large_enum_variant, reason = "nearly all work is a command")]
enum Work {
    Command(Command),
    Procedure(Procedure),
    /// What a mirror saw, and when.
    Observation(Procedure, Time),
    Cycle,
    /// Gives back the grace that was lost in a gap.
    ExtendGrace,
}

struct Job {
    actor: Name,
    work: Work,
    reply: oneshot::Sender<Result<Committed, Failure>>,
}

/// The state after the batch that a job was in, and the job's plan if it was a cycle.
struct Committed {
    cluster: Arc<Cluster>,
    plan: Option<Plan>,
}

pub struct Service {
    pub store: Store,
    pub metrics: Metrics,
    clock: Clock,
    grace: Grace,
    liveness: Liveness,
    published: watch::Sender<Published>,
    jobs: mpsc::Sender<Job>,
    computations: ConcurrencyLimiter,
    inquiries: ConcurrencyLimiter,
    last_rewound: watch::Sender<Option<Arc<Cluster>>>,
    mirror: Option<watch::Sender<MirrorStatus>>,
}

fn random_ids() -> Ids {
    Ids::from_seed(uuid::Uuid::new_v4().as_u64_pair().1)
}

impl Service {
    pub fn new(store: Store, mode: Mode) -> (Arc<Self>, Writer) {
        Self::with_readings(store, mode, machine_readings())
    }

    fn with_readings(store: Store, mode: Mode, readings: Readings) -> (Arc<Self>, Writer) {
        let (jobs, queue) = mpsc::channel(WAITING_WRITES);
        let service = Arc::new(Self {
            store,
            metrics: Metrics::default(),
            clock: Clock::new(&mode, readings),
            grace: Grace::new(matches!(mode, Mode::Cycling(_))),
            liveness: Liveness::new(matches!(mode, Mode::Manual)),
            published: watch::Sender::new(Published {
                cluster: Arc::new(Cluster::new()),
                standing: Standing::Starting,
            }),
            jobs,
            computations: ConcurrencyLimiter::new(RUNNING_COMPUTATIONS, ADMITTED_COMPUTATIONS),
            inquiries: ConcurrencyLimiter::new(1, ADMITTED_INQUIRIES),
            last_rewound: watch::Sender::new(None),
            mirror: matches!(mode, Mode::Mirror).then(watch::Sender::default),
        });
        let cycle = if let Mode::Cycling(period) = mode { Some(period) } else { None };
        (service.clone(), Writer::new(service, queue, cycle))
    }

    pub fn is_manual(&self) -> bool {
        self.clock.is_manual()
    }

    pub fn role(&self) -> Role {
        match &self.published.borrow().standing {
            Standing::Starting => Role::Starting,
            Standing::Leader(handle) if handle.lease_status() != LeaseStatus::Doubtful => {
                Role::Leader
            }
            Standing::Leader(_) | Standing::Standby(_) => Role::Standby,
        }
    }

    /// How sure this instance is that it leads, or why it does not.
    fn lease_status(&self) -> Result<LeaseStatus, Failure> {
        match &self.published.borrow().standing {
            Standing::Starting => Err(Failure::NotReady),
            Standing::Leader(handle) => Ok(handle.lease_status()),
            Standing::Standby(Some(leader)) => Err(Failure::Elsewhere(leader.clone())),
            Standing::Standby(None) => Err(Failure::Leaderless),
        }
    }

    /// For a write that reads first: a standby may be behind, and must not answer "not found".
    pub fn check_leads(&self) -> Result<(), Failure> {
        self.check_takes_writes()?;
        self.lease_status().map(drop)
    }

    pub async fn ready(&self) {
        let started = |it: &Published| !matches!(it.standing, Standing::Starting);
        _ = self.published.subscribe().wait_for(started).await;
    }

    pub fn cluster(&self) -> Result<Arc<Cluster>, Failure> {
        match &*self.published.borrow() {
            Published { standing: Standing::Starting, .. } => Err(Failure::NotReady),
            Published { cluster, .. } => Ok(cluster.clone()),
        }
    }

    /// Waits for an event after `seq` to be published, and returns the last. `None` if there is no
    /// such event and none can come before the time `end`.
    pub async fn log_past(&self, seq: Seq, end: Option<Time>) -> Option<Seq> {
        let is_due = |Published { cluster, .. }: &Published| {
            cluster.seq > seq || end.is_some_and(|end| cluster.now >= end)
        };
        let last = self.published.subscribe().wait_for(is_due).await.ok()?.cluster.seq;
        (last > seq).then_some(last)
    }

    pub fn now(&self, cluster: &Cluster) -> Time {
        self.clock.now(cluster)
    }

    /// How long ago a node was last heard, if this instance is the one that listens.
    pub fn silent_for(&self, node: &Name, now: Time) -> Option<Span> {
        self.liveness.silent_for(node, now).filter(|_| self.role() == Role::Leader)
    }

    /// Returns once the command is durable, with a state that includes it.
    pub async fn execute(&self, actor: &Name, command: Command) -> Result<Arc<Cluster>, Failure> {
        Ok(self.submit(actor, Work::Command(command)).await?.cluster)
    }

    /// The same, for commands that depend on the state which the writer finds.
    pub async fn perform(&self, actor: &Name, steps: Procedure) -> Result<Arc<Cluster>, Failure> {
        Ok(self.submit(actor, Work::Procedure(steps)).await?.cluster)
    }

    pub async fn run_cycle(&self, actor: &Name) -> Result<Plan, Failure> {
        self.submit(actor, Work::Cycle).await?.plan.ok_or(Failure::Fault)
    }

    async fn submit(&self, actor: &Name, work: Work) -> Result<Committed, Failure> {
        self.check_takes_writes()?;
        self.enqueue(actor, work).await
    }

    async fn enqueue(&self, actor: &Name, work: Work) -> Result<Committed, Failure> {
        self.lease_status()?;
        let (reply, answer) = oneshot::channel();
        self.jobs.try_send(Job { actor: actor.clone(), work, reply }).map_err(
            |full| match full {
                mpsc::error::TrySendError::Full(_) => Failure::Overloaded,
                mpsc::error::TrySendError::Closed(_) => Failure::NotReady,
            },
        )?;
        answer.await.unwrap_or(Err(Failure::NotReady))
    }

    /// Most heartbeats change nothing, and are answered without the writer. But where the lease
    /// can be lost, an order goes out only after the writer has confirmed it.
    pub async fn heartbeat(
        &self,
        actor: &Name,
        node: Name,
        report: Heartbeat,
    ) -> Result<Orders, Failure> {
        self.check_takes_writes()?;
        let (lease_status, cluster) = (self.lease_status()?, self.cluster()?);
        let now = self.now(&cluster);
        // The writer may be taking back the starts of a node that is overdue.
        if lease_status != LeaseStatus::Doubtful
            && cluster.already_knows(&node, &report)?
            && !self.liveness.is_overdue(&cluster, &node, now)
        {
            let orders = cluster.orders(&node);
            let is_confirmed = lease_status == LeaseStatus::Certain || orders == Orders::default();
            if is_confirmed && !self.has_stale_deadlines(&orders, now) {
                self.liveness.check(&node, &report)?;
                self.liveness.heard(&node, report.beat(), now);
                return Ok(orders);
            }
        }
        drop(cluster);
        let cluster =
            self.execute(actor, Command::Heartbeat { node: node.clone(), report }).await?;
        let orders = cluster.orders(&node);
        if self.has_stale_deadlines(&orders, self.now(&cluster)) {
            // The heartbeat's own batch was slow.
            let scheduler = Name::known(SCHEDULER);
            return Ok(self.submit(&scheduler, Work::ExtendGrace).await?.cluster.orders(&node));
        }
        Ok(orders)
    }

    fn has_stale_deadlines(&self, orders: &Orders, now: Time) -> bool {
        !orders.warn.is_empty() && self.grace.gap(now).is_some()
    }

    /// Logs what the service knows beside the state and a cycle must see: the grace that was lost,
    /// and the nodes that have missed their heartbeats.
    fn prepare_cycle(&self, tx: &mut Transaction) {
        self.extend_grace(tx);
        for node in self.liveness.overdue(tx, tx.now) {
            tx.mark_unresponsive(node);
        }
    }

    fn extend_grace(&self, tx: &mut Transaction) {
        if let Some(gap) = self.grace.gap(tx.now) {
            tx.extend_grace(|since| gap.lost(since));
        }
    }

    /// Runs a costly read of the state.
    pub async fn compute<T: Send + 'static>(
        &self,
        read: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Failure> {
        self.computations.run(read).await
    }
}
