//! The things that a cluster is made of.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::slab::Key;
use crate::cluster::types::limits;
use crate::cluster::{
    Amounts, AppSpec, Choice, History, KillCause, Labels, Name, RequestSpec, Seq, Settings, Size,
    Span, Time,
};

/// How many heartbeats in a row a node may miss before it is unresponsive.
const MISSED_HEARTBEATS: i64 = 10;

pub type NodeKey = Key<Node>;
pub type QueueKey = Key<Queue>;
pub type AppKey = Key<App>;
pub type RequestKey = Key<Request>;

/// Something that has a share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Entity {
    Queue(QueueKey),
    App(AppKey),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Load {
    /// The sum of the live containers.
    pub usage: Amounts,
    /// `usage`, less what is leaving, plus what claims hold.
    pub settled: Amounts,
}

impl Load {
    /// How much of a resource is spoken for, now or once every decision is carried out.
    pub fn committed(&self, kind: usize) -> u64 {
        self.usage[kind].max(self.settled[kind])
    }
}

/// When an entity's starvation clocks started, for those that run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Clocks {
    pub fair_share: Option<Time>,
    pub min_share: Option<Time>,
}

impl Clocks {
    /// Those that have reached their timeout.
    pub fn run_out(self, settings: &Settings, now: Time) -> Self {
        Self {
            fair_share: self
                .fair_share
                .filter(|&since| settings.fair_share_timeout.has_passed(since, now)),
            min_share: self
                .min_share
                .filter(|&since| settings.min_share_timeout.has_passed(since, now)),
        }
    }
}

/// The number of a heartbeat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Beat {
    pub boot: Option<Name>,
    pub seq: u64,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub id: Name,
    /// The event by which it joined. Ties between nodes go to the earlier.
    pub seq: Seq,
    pub joined_at: Time,
    pub rack: Option<Name>,
    pub capacity: Arc<Size>,
    pub labels: Arc<Labels>,
    pub cordoned: bool,
    /// How often it has promised a heartbeat.
    pub interval: Option<Span>,
    /// Which agent speaks for it.
    pub instance: Option<Name>,
    pub unresponsive: bool,
    pub reserved_for: Option<RequestKey>,
    /// The last numbered heartbeat that changed something.
    pub beat: Option<Beat>,
    pub load: Load,
    /// The one with least time at stake is last, so that the cheapest victims are found without sorting.
    pub containers: Vec<Container>,
    pub claims: u32,
}

impl Node {
    /// Whether anything new may be placed, claimed or reserved on it.
    pub fn is_schedulable(&self) -> bool {
        !self.cordoned && !self.unresponsive
    }

    /// How long a silence makes it unresponsive.
    pub fn unresponsive_after(&self) -> Option<Span> {
        self.interval.map(|interval| interval * MISSED_HEARTBEATS)
    }

    pub fn container(&self, id: &str) -> Option<&Container> {
        self.containers.iter().find(|container| *container.id == *id)
    }

    /// How much of a resource has to end here before an ask fits, once all that is leaving has left.
    pub fn lacks(&self, ask: &Size, kind: usize) -> u64 {
        (self.load.settled[kind] + ask[kind]).saturating_sub(self.capacity[kind])
    }

    /// Whether one more container would make its heartbeat too long to accept.
    pub fn is_crowded(&self) -> bool {
        self.containers.len() + self.claims as usize >= limits::CONTAINERS_PER_NODE
    }
}

#[derive(Clone, Debug)]
pub struct Container {
    pub id: Name,
    /// The event that placed, adopted or rejected it.
    pub seq: Seq,
    pub owner: Owner,
    pub size: Arc<Size>,
    pub master: bool,
    pub started_at: Time,
    /// Stopping it costs the time since this: its last checkpoint or, with none, its start less
    /// what was at stake when its unit was last preempted.
    pub at_stake_since: Time,
    /// Its last checkpoint by its node's clock, kept to tell a new report from a repeated one.
    pub reported_checkpoint: Option<Time>,
    /// Whether it has its room from a claim that cost victims.
    pub won_by_preemption: bool,
    /// Whether a heartbeat has ever listed it.
    pub reported: bool,
    pub phase: Phase,
}

impl Container {
    /// A running container that its node has reported.
    pub(in crate::cluster) fn new(
        id: Name,
        seq: Seq,
        owner: Owner,
        size: Arc<Size>,
        started_at: Time,
    ) -> Self {
        Self {
            id,
            seq,
            owner,
            size,
            master: false,
            started_at,
            at_stake_since: started_at,
            reported_checkpoint: None,
            won_by_preemption: false,
            reported: true,
            phase: Phase::Running,
        }
    }

    pub fn checkpointed_at(&self) -> Option<Time> {
        self.reported_checkpoint.map(|_| self.at_stake_since)
    }

    pub fn time_at_stake(&self, now: Time) -> Span {
        now - self.at_stake_since
    }

    /// What stopping it would cost, in seconds of a whole cluster of this `capacity`.
    pub fn work_at_stake(&self, now: Time, capacity: &Amounts) -> f64 {
        self.time_at_stake(now).as_seconds() * self.size.dominant_fraction(capacity)
    }

    /// The part of its time at stake that an earlier attempt lost.
    pub fn lost_before(&self) -> Option<Span> {
        Some(self.started_at - self.at_stake_since).filter(|&lost| lost > Span::ZERO)
    }

    pub fn app(&self) -> Option<AppKey> {
        match self.owner {
            Owner::App { app, .. } => Some(app),
            Owner::Unregistered(_) | Owner::Rejected(_) => None,
        }
    }

    pub fn unit(&self) -> Option<Unit> {
        match self.owner {
            Owner::App { unit, .. } => unit,
            Owner::Unregistered(_) | Owner::Rejected(_) => None,
        }
    }

    pub fn is_leaving(&self) -> bool {
        match &self.phase {
            Phase::Running => false,
            Phase::Warned(_) | Phase::Draining { .. } => true,
            Phase::Killing(kill) => !kill.stuck,
        }
    }

    /// The preemption of which it is, or last was, the victim.
    pub fn preemption(&self) -> Option<Uuid> {
        match &self.phase {
            Phase::Running | Phase::Draining { .. } => None,
            Phase::Warned(preemption) => Some(*preemption),
            Phase::Killing(kill) => kill.preemption,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    /// An adopted container has no unit, unless its node named a pending one.
    App { app: AppKey, unit: Option<Unit> },
    /// Adopted for an app that is not registered yet, or for none. It is never a victim.
    Unregistered(Option<Name>),
    /// Could not be adopted for this app. Its id may be live on another node.
    Rejected(Option<Name>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit {
    pub request: RequestKey,
    pub index: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Running,
    Warned(Uuid),
    /// Warned by a drain. `warned_at` moves when the grace is extended.
    Draining {
        warned_at: Time,
        kill_at: Time,
    },
    Killing(Box<Kill>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kill {
    pub since: Time,
    /// The first cause stands, as it is what the node was told.
    pub cause: KillCause,
    pub preemption: Option<Uuid>,
    /// Whether its app has given it up, before or after the order.
    pub released: bool,
    pub stuck: bool,
}

#[derive(Clone, Debug)]
pub struct Queue {
    pub name: Name,
    /// From `root` down to this queue.
    pub path: Arc<[QueueKey]>,
    /// In the order of their names.
    pub children: Arc<[QueueKey]>,
    pub settings: Arc<Settings>,
    pub load: Load,
    pub history: History,
    pub clocks: Clocks,
    /// The active apps of a leaf, earliest first.
    pub active: OrdMap<Seq, AppKey>,
    pub active_weight: WeightSum,
    /// How many active apps are anywhere below it.
    pub active_below: u32,
    /// How many apps with a waiting unit are anywhere below it.
    pub waiting_below: u32,
    /// The `seq` of each app below it that has a pending unit.
    pub pending_apps: OrdSet<Seq>,
    /// How many admitted, unfinished apps are anywhere below it.
    pub running_below: u32,
    /// How many apps are in it, finished ones included for as long as they stay.
    pub residents: u32,
    /// The sum of the live masters below it, and of what is held for masters.
    pub masters: Amounts,
}

impl Queue {
    pub fn parent(&self) -> Option<QueueKey> {
        self.depth().checked_sub(1).map(|depth| self.path[depth])
    }

    pub fn depth(&self) -> usize {
        self.path.len() - 1
    }

    /// The depth of the lowest queue that is on both paths.
    pub fn lca_depth(&self, other: &Self) -> usize {
        self.path.iter().zip(other.path.iter()).take_while(|(own, other)| own == other).count() - 1
    }

    pub fn is_leaf(&self) -> bool {
        !self.settings.is_parent
    }
}

/// A sum of weights in fixed point, which is exact however often apps come and go.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WeightSum(u128);

impl WeightSum {
    /// 2^80 keeps every bit of the least weight, and leaves room for the most apps of the largest.
    const ONE: f64 = (1_u128 << 80) as f64;

    pub(in crate::cluster) fn add(&mut self, weight: f64) {
        self.0 += (weight * Self::ONE) as u128;
    }

    pub(in crate::cluster) fn remove(&mut self, weight: f64) {
        self.0 -= (weight * Self::ONE) as u128;
    }

    pub fn value(self) -> f64 {
        self.0 as f64 / Self::ONE
    }
}

#[derive(Clone, Debug)]
pub struct App {
    pub id: Name,
    /// The event that registered it.
    pub seq: Seq,
    pub registered_at: Time,
    pub spec: AppSpec,
    /// Its leaf or, if that was removed after it finished, the nearest queue above.
    pub queue: QueueKey,
    /// Whether a `max_running_apps` holds it back. Until it is admitted no unit of it is waiting.
    pub held: bool,
    /// A finished app stays until its last container and claim are gone.
    pub finished: Option<(Time, crate::cluster::FinishCause)>,
    pub load: Load,
    pub clocks: Clocks,
    pub requests: OrdMap<Name, RequestKey>,
    /// Its requests that have a pending unit, oldest first.
    pub pending: OrdMap<Seq, RequestKey>,
    /// How many of those are waiting.
    pub waiting: u32,
    /// How many of them are for masters.
    pub pending_masters: u32,
    /// The node of each of its live containers, by the container's `seq`.
    pub containers: OrdMap<Seq, NodeKey>,
    pub claims: u32,
    pub backoff: Backoff,
}

/// Keeps two apps from taking the same room from each other for ever.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Backoff {
    /// How often in a row it has soon lost a container that it had won by preemption.
    pub losses: u32,
    /// It makes no claim with victims before this.
    pub until: Time,
}

impl Backoff {
    /// A container that is preempted within this of its start counts as a loss.
    pub(in crate::cluster) const SOON: Span = Span::minutes(60);
    const FIRST: Span = Span::minutes(1);
    /// This many doublings make two years, and keep the arithmetic from overflowing.
    const DOUBLINGS: u32 = 20;

    pub fn is_in_force(self, now: Time) -> bool {
        now < self.until
    }

    pub(in crate::cluster) fn count_loss(&mut self, now: Time) {
        if !self.is_in_force(now) {
            self.until = now + Self::FIRST * (1 << self.losses.min(Self::DOUBLINGS));
            self.losses += 1;
        }
    }
}

impl App {
    /// Whether it counts against `max_running_apps`.
    pub fn is_running(&self) -> bool {
        self.finished.is_none() && !self.held
    }

    pub fn is_active(&self) -> bool {
        self.finished.is_none() && (self.waiting > 0 || !self.containers.is_empty())
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub id: Name,
    /// The event that made it.
    pub seq: Seq,
    pub made_at: Time,
    pub app: AppKey,
    pub spec: Arc<RequestSpec>,
    pub ask: Arc<Size>,
    /// Every index below this has been handed out.
    pub issued: u32,
    /// The indices that came back, to be handed out again first.
    pub returned: OrdSet<u32>,
    /// By index, the time that was at stake when a unit was last preempted.
    pub lost: OrdMap<u32, Span>,
    pub withdrawn: bool,
    /// Whether it has a pending unit that some live node it may run on could hold when empty.
    pub waiting: bool,
    pub claims: u32,
    pub waited: Waited,
}

/// What has happened since a request was first blocked. It is forgotten when it no longer is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Waited {
    /// When it was blocked, or was last served while blocked.
    pub since: Option<Time>,
    /// The nodes on which its reservations have made no progress, once for each.
    pub lapsed_on: Vec<Name>,
    /// Whether what it would preempt has been recorded.
    pub advised: bool,
}

/// A node that is kept for one unit until that fits.
#[derive(Clone, Copy, Debug)]
pub struct Reservation {
    pub request: RequestKey,
    pub node: NodeKey,
    pub made_at: Time,
    /// When room that the ask wants was last freed there.
    pub progress_at: Time,
    /// Whether the unit has been placed or claimed for, anywhere.
    pub served: bool,
}

impl Request {
    pub fn granted(&self) -> u32 {
        self.issued - self.returned.len() as u32
    }

    pub fn pending(&self) -> u32 {
        if self.withdrawn { 0 } else { self.spec.count.saturating_sub(self.granted()) }
    }

    pub fn unclaimed(&self) -> u32 {
        self.pending().saturating_sub(self.claims)
    }

    pub fn is_pending(&self, index: u32) -> bool {
        let is_fresh = (self.issued..self.spec.count).contains(&index);
        self.pending() > 0 && (is_fresh || self.returned.contains(&index))
    }

    /// Hands out a pending index. Any that it skips stay pending.
    pub(in crate::cluster) fn issue(&mut self, index: u32) {
        self.returned.extend(self.issued..index);
        self.returned.remove(&index);
        self.issued = self.issued.max(index + 1);
    }

    pub fn next_index(&self) -> u32 {
        self.returned.get_min().copied().unwrap_or(self.issued)
    }
}

#[derive(Clone, Debug)]
pub struct Claim {
    pub id: Uuid,
    /// The event that made it.
    pub seq: Seq,
    pub plan: Uuid,
    pub made_at: Time,
    /// When it was made, or its grace was last extended.
    pub warned_at: Time,
    pub kill_at: Time,
    /// Whether its deadline has come and its kill is ordered.
    pub due: bool,
    pub app: AppKey,
    pub request: RequestKey,
    pub node: NodeKey,
    pub ask: Arc<Size>,
    pub choice: Choice,
    /// One for each victim, whether or not it is still there.
    pub preemptions: Vec<Uuid>,
}
