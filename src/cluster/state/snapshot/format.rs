//! The pieces of a snapshot, as they are written in JSON.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::cluster::config::{Config, Defaults};
use crate::cluster::log::event::{GangStarted, Rules};
use crate::cluster::log::{
    AppSpec, Beat, Blocked, Choice, FinishCause, Labels, Meter, Preemption, ProtectedQueue,
    RequestSpec, is_default,
};
use crate::cluster::state::model::{
    Backoff, Clocks, Cordoned, GangPhase, History, LoggedAs, Phase, Tally, WaitHistory,
};
use crate::cluster::types::{Dimensions, Name, Resources, Seq, Span, Time};

/// Raise this whenever the JSON of a piece changes. A snapshot of another format is skipped and
/// rebuilt from the log, so no code reads an older one.
pub const FORMAT: u32 = 5;

/// A piece refers only to pieces before it.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Piece(pub(super) PieceData);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum PieceData {
    Header(Header),
    QueueClocks(Name, Clocks),
    QueueHistory(Name, History),
    Retired(Name, Time, History),
    GivenUp(Name, Time, Resources),
    Departed(Name, Time, Name),
    Cordon(Name, Cordoned),
    RecentVictims(Time, u32),
    Meter(Arc<Meter>),
    Node(NodeSnapshot),
    App(Box<AppSnapshot>),
    Request(RequestSnapshot),
    Containers(ContainersSnapshot),
    Claim(ClaimSnapshot),
    Reservation(ReservationSnapshot),
    Preemption(Arc<Preemption>),
    Blocked(Seq, Blocked),
    /// The event blocked a class, and not a single request.
    Class(Seq, LoggedAs),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    pub seq: Seq,
    pub now: Time,
    pub config: Arc<Config>,
    pub config_version: Seq,
    pub defaults: Arc<Defaults>,
    pub rules: Rules,
    pub config_file: Option<Arc<Config>>,
    pub on_demand: Vec<(Name, bool)>,
    /// The order is kept, since it decides ties and which position a new name takes.
    pub dimensions: Arc<Dimensions>,
    pub protected: Arc<[ProtectedQueue]>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct NodeSnapshot {
    pub id: Name,
    pub seq: Seq,
    pub joined_at: Time,
    pub rack: Option<Name>,
    pub beat: Option<Beat>,
    pub capacity: Resources,
    pub labels: Arc<Labels>,
    pub interval: Option<Span>,
    pub instance: Option<Name>,
    pub address: Option<Name>,
    pub unresponsive: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct AppSnapshot {
    pub id: Name,
    pub seq: Seq,
    pub registered_at: Time,
    pub spec: AppSpec,
    /// This differs from the queue in `spec` if that was removed after the app finished.
    pub queue: Name,
    pub held: bool,
    pub awaits: Vec<Name>,
    pub finished: Option<(Time, FinishCause)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tally: Tally,
    pub clocks: Clocks,
    pub backoff: Backoff,
    pub gang: Option<(GangPhase, Option<Arc<GangStarted>>)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct RequestSnapshot {
    pub id: Name,
    pub seq: Seq,
    pub made_at: Time,
    pub app: Seq,
    pub spec: Arc<RequestSpec>,
    pub time_limit: Option<Span>,
    pub issued: u32,
    pub returned: Vec<u32>,
    pub lost: Vec<(u32, Span)>,
    pub withdrawn: bool,
    pub waited: WaitHistory,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ReservationSnapshot {
    pub request: Seq,
    pub is_for_gang: bool,
    pub holds: Vec<HoldSnapshot>,
    pub made_at: Time,
    pub progress_at: Time,
    pub served: bool,
}

/// The fields are the `seq` of the request and of the node.
#[derive(Serialize, Deserialize)]
pub(super) struct HoldSnapshot(pub Seq, pub Seq);

/// The containers of one node, in their order, with each of their sizes spelled once.
#[derive(Serialize, Deserialize)]
pub(super) struct ContainersSnapshot {
    pub node: Seq,
    pub sizes: Vec<Resources>,
    pub rows: Vec<ContainerRow>,
}

/// These rows are most of a snapshot, so they have no field names. The fields are the id, `seq`,
/// the owner, the position in `sizes`, the start in milliseconds, and the details unless those are
/// `DEFAULT_DETAILS`.
#[derive(Serialize, Deserialize)]
pub(super) struct ContainerRow(
    pub Name,
    pub Seq,
    pub OwnerSnapshot,
    pub usize,
    pub i64,
    pub Option<ContainerDetails>,
);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum OwnerSnapshot {
    /// The fields are the request's `seq` and the unit's index.
    Unit(Seq, u32),
    App(Seq),
    Unregistered(Option<Name>),
    Rejected(Option<Name>),
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct ContainerDetails {
    pub master: bool,
    pub reported: bool,
    pub phase: Phase,
    /// This is `None` if it equals the container's start.
    pub at_stake_since: Option<Time>,
    pub reported_checkpoint: Option<Time>,
    pub won_by_preemption: bool,
    pub protected: bool,
}

pub(super) const DEFAULT_DETAILS: ContainerDetails = ContainerDetails {
    master: false,
    reported: true,
    phase: Phase::Running,
    at_stake_since: None,
    reported_checkpoint: None,
    won_by_preemption: false,
    protected: false,
};

#[derive(Serialize, Deserialize)]
pub(super) struct ClaimSnapshot {
    pub id: Uuid,
    pub seq: Seq,
    pub plan: Uuid,
    pub made_at: Time,
    pub warned_at: Time,
    pub kill_at: Time,
    pub due: bool,
    pub request: Seq,
    pub is_for_gang: bool,
    pub holds: Vec<HoldSnapshot>,
    pub choice: Choice,
    pub preemptions: Vec<Uuid>,
}
