//! What each event holds.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::app::AppSpec;
use super::blocked::ProtectedQueue;
use super::node::{Beat, Cordon, Labels};
use super::omitted::is_default;
use super::preemption::{Choice, FloorCheck, Reason};
use super::request::RequestSpec;
use super::words::{DropCause, EndCause, FinishCause, KillCause, RemovalCause, ReservationEnd};
use crate::cluster::config::{Config, Defaults};
use crate::cluster::types::{Name, Resources, Seq, Span, Time, Totals};

/// The edition of the scheduling rules that a stretch of the log was decided under.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
pub enum Rules {
    /// An app never backs off, and a victim's earlier losses do not count.
    #[default]
    #[serde(rename = "1")]
    First,
    /// A queue may take any number of the cluster's slots.
    #[serde(rename = "2")]
    Second,
    #[serde(rename = "3")]
    Third,
}

impl Rules {
    pub const CURRENT: Self = Self::Third;
}

macro_rules! payloads {
    ($($payload:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
        #[serde(deny_unknown_fields)]
        $payload
    )*};
}

payloads! {
    pub struct Nothing {}

    pub struct Configured {
        pub config: Config,
        /// Whether it came from `--config`.
        pub from_file: bool,
        #[serde(default)]
        pub defaults: Defaults,
        #[serde(default)]
        pub rules: Rules,
        /// The new leaf of each app whose leaf becomes a parent. It is a child of that, and is made
        /// on demand unless it is declared.
        #[serde(default, skip_serializing_if = "is_default")]
        pub moved: BTreeMap<Name, Name>,
    }

    pub struct QueueMade {
        pub queue: Name,
        /// Whether it takes children in place of apps.
        pub parent: bool,
    }

    pub struct QueueRef {
        pub queue: Name,
    }

    pub struct NodeDescribed {
        pub node: Name,
        pub rack: Option<Name>,
        pub capacity: Resources,
        #[serde(default, skip_serializing_if = "Labels::is_empty")]
        #[schema(value_type = BTreeMap<String, String>)]
        pub labels: Labels,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub interval: Option<Span>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub instance: Option<Name>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub address: Option<Name>,
    }

    pub struct NodeRef {
        pub node: Name,
    }

    pub struct NodeCordoned {
        pub node: Name,
        pub cordon: Cordon,
    }

    pub struct NodeHeard {
        pub node: Name,
        pub beat: Beat,
    }

    pub struct NodeRemoved {
        pub node: Name,
        pub cause: RemovalCause,
    }

    pub struct AppRegistered {
        pub app: Name,
        pub spec: AppSpec,
        /// Whether a `max_running_apps` or a dependency holds it back.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub held: bool,
        /// Those of its dependencies that are not met yet.
        #[serde(default, skip_serializing_if = "is_default")]
        pub awaits: BTreeSet<Name>,
    }

    pub struct DependencyMet {
        pub app: Name,
        pub dependency: Name,
    }

    pub struct AppRef {
        pub app: Name,
    }

    pub struct AppReweighted {
        pub app: Name,
        pub weight: f64,
    }

    pub struct AppReprioritized {
        pub app: Name,
        pub priority: i32,
    }

    pub struct AppFinished {
        pub app: Name,
        pub cause: FinishCause,
        /// With the cause `dependency`, the app that had to succeed and did not.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub dependency: Option<Name>,
    }

    pub struct RequestMade {
        pub app: Name,
        pub request: Name,
        pub spec: RequestSpec,
        /// The time limit that its queue gave it, for want of one of its own.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub default_time_limit: Option<Span>,
    }

    pub struct RequestChanged {
        pub app: Name,
        pub request: Name,
        pub count: u32,
        pub priority: i32,
        #[serde(default, skip_serializing_if = "is_default")]
        pub min_count: u32,
    }

    pub struct RequestRef {
        pub app: Name,
        pub request: Name,
    }

    pub struct GangStarted {
        pub app: Name,
        /// The address of each member's node, by rank.
        pub peers: Vec<Name>,
        /// The port at which the others reach the first member.
        pub port: u16,
        /// The rack or the label's value that the nodes share, if they must share one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub domain: Option<Name>,
    }

    /// Where one member of a gang is to run.
    pub struct Member {
        pub request: Name,
        pub node: Name,
    }

    pub struct ContainerPlaced {
        pub container: Name,
        pub node: Name,
        pub app: Name,
        pub request: Name,
        pub index: u32,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub claim: Option<Uuid>,
    }

    pub struct ContainerAdopted {
        pub container: Name,
        pub node: Name,
        pub app: Option<Name>,
        pub resources: Resources,
        pub master: bool,
        pub started_at: Time,
        /// The pending unit that the container turns out to be running.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub unit: Option<UnitRef>,
    }

    pub struct UnitRef {
        pub request: Name,
        pub index: u32,
    }

    pub struct ContainerRejected {
        pub container: Name,
        pub node: Name,
        pub app: Option<Name>,
        /// The container's size, if the node reported it or the service remembers it.
        pub resources: Resources,
        pub cause: KillCause,
    }

    pub struct ContainerRef {
        pub container: Name,
        pub node: Name,
        pub app: Option<Name>,
    }

    pub struct DrainWarned {
        pub container: Name,
        pub node: Name,
        pub app: Option<Name>,
        pub kill_at: Time,
    }

    pub struct StopWarned {
        pub container: Name,
        pub node: Name,
        pub app: Name,
        /// This is `time_limit`, `gang` or `app_finished`.
        pub cause: KillCause,
        pub kill_at: Time,
    }

    pub struct GraceExtended {
        pub container: Name,
        pub node: Name,
        pub app: Option<Name>,
        pub kill_at: Time,
    }

    pub struct KillProlonged {
        pub container: Name,
        pub node: Name,
        pub app: Option<Name>,
        /// `kill_timeout` now counts from this time.
        pub gone_by: Time,
    }

    pub struct ContainerProtected {
        pub container: Name,
        pub node: Name,
        pub app: Option<Name>,
        /// It is false when the protection ends.
        pub protected: bool,
    }

    pub struct ContainerCheckpointed {
        pub container: Name,
        pub node: Name,
        pub app: Option<Name>,
        /// The time as the node reported it. `apply` clamps it between the container's start and
        /// now.
        pub checkpointed_at: Time,
    }

    pub struct KillOrdered {
        pub container: Name,
        pub node: Name,
        pub app: Option<Name>,
        pub cause: KillCause,
    }

    pub struct ContainerEnded {
        pub container: Name,
        pub node: Name,
        pub app: Option<Name>,
        pub cause: EndCause,
        pub exit_code: Option<i64>,
        /// Whether its unit is pending again.
        pub requeued: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub peak_memory_mb: Option<u64>,
    }

    pub struct ClaimMade {
        pub claim: Uuid,
        pub plan: Uuid,
        pub node: Name,
        pub app: Name,
        pub request: Name,
        pub kill_at: Time,
        pub choice: Choice,
        /// All the members, if it is for a gang. `node` is then that of the first, and `request`
        /// is the gang's lead.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub members: Vec<Member>,
    }

    pub struct VictimWarned {
        pub preemption: Uuid,
        pub claim: Uuid,
        pub container: Name,
        pub node: Name,
        pub app: Name,
        /// When the grace ends. Earlier releases logged that only with the claim.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub kill_at: Option<Time>,
        pub reason: Reason,
        pub floors: Vec<FloorCheck>,
    }

    pub struct VictimSpared {
        pub preemption: Uuid,
        pub container: Name,
        pub node: Name,
        pub app: Name,
        pub cause: DropCause,
    }

    pub struct ClaimRef {
        pub claim: Uuid,
        pub node: Name,
        pub app: Name,
    }

    pub struct ClaimDropped {
        pub claim: Uuid,
        pub node: Name,
        pub app: Name,
        pub cause: DropCause,
    }

    pub struct ReservationMade {
        pub node: Name,
        pub app: Name,
        pub request: Name,
        /// How much had to be freed on its nodes before it would fit.
        #[schema(value_type = BTreeMap<String, u64>)]
        pub lacking: Totals,
        /// All the members, if it is for a gang. `node` is then that of the first, and `request`
        /// is the gang's lead.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub members: Vec<Member>,
    }

    pub struct ReservationEnded {
        pub node: Name,
        pub app: Name,
        pub request: Name,
        pub cause: ReservationEnd,
    }

    /// When each starvation clock of a queue, or of an app in it, started. `null` means stopped.
    pub struct StarvationChanged {
        pub queue: Name,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub app: Option<Name>,
        pub fair_share: Option<Time>,
        pub min_share: Option<Time>,
    }

    pub struct PlanMade {
        pub plan: Uuid,
        /// The first event of the cycle.
        #[schema(value_type = u64)]
        pub first: Seq,
        pub protected: Vec<ProtectedQueue>,
        /// How many requests are blocked after it. Earlier releases did not log that.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub blocked_count: Option<usize>,
    }
}
