//! What the audit trail keeps about preemptions, containers, apps and plans.
//!
//! These types are part of the stored format: add optional fields, and change none.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::cluster::{
    App, AppSpec, Container, Level, Name, Portion, Resources, Seq, Span, Time, Totals,
};

/// An enumeration that can list its values.
pub trait Words: Sized + 'static {
    const ALL: &[Self];
}

/// Declares an enumeration that is spelled the same in JSON, SQL, logs and metrics.
// A word is a `tt`, since `ToSchema` silently ignores a rename that comes as a `literal`.
macro_rules! words {
    ($($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $word:tt,)* })*) => {$(
        $(#[$doc])*
        ///
        /// Later releases may add values.
        #[derive(
            Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
        )]
        pub enum $name {
            $($(#[$about])* #[serde(rename = $word)] $variant,)*
        }

        impl Words for $name {
            const ALL: &[Self] = &[$(Self::$variant,)*];
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $word,)*
                })
            }
        }
    )*};
}

words! {
    /// Which guarantee the claimant was denied.
    ReasonKind {
        FairShare = "fair_share",
        MinShare = "min_share",
    }

    /// Where a preemption stands. It goes `warned`, `killing`, `killed`, with `stuck` possible
    /// before `killed`; or it ends as `released` (it left during the grace), `spared` or `lost`
    /// (with its node).
    Outcome {
        Warned = "warned",
        Killing = "killing",
        Stuck = "stuck",
        Killed = "killed",
        Released = "released",
        Spared = "spared",
        Lost = "lost",
    }

    /// Why a claim ended without its node, sparing the victims that were only warned.
    DropCause {
        PlacedElsewhere = "placed_elsewhere",
        Unwanted = "unwanted",
        NotEnough = "not_enough",
        PreemptionOff = "preemption_off",
        NotStarved = "not_starved",
        Protected = "protected",
        VictimFloor = "victim_floor",
        VictimStuck = "victim_stuck",
        NodeLost = "node_lost",
    }

    /// Why a node is told to kill a container.
    KillCause {
        Preempted = "preempted",
        AppFinished = "app_finished",
        Released = "released",
        Unknown = "unknown",
        Drained = "drained",
    }

    /// Why a container ended.
    EndCause {
        Exited = "exited",
        Preempted = "preempted",
        AppFinished = "app_finished",
        Released = "released",
        Unknown = "unknown",
        NodeLost = "node_lost",
        StartTimeout = "start_timeout",
        Drained = "drained",
        Interrupted = "interrupted",
    }

    /// Why a reservation ended: its unit was `served`; it was `unwanted`, as the request no longer
    /// was blocked for want of victims; it made `no_progress`; its node was lost or may not be used;
    /// or the cluster shrank until there were too many.
    ReservationEnd {
        Served = "served",
        Unwanted = "unwanted",
        NoProgress = "no_progress",
        NodeUnavailable = "node_unavailable",
        TooMany = "too_many",
    }

    /// Why an app finished: it was `deleted`, or it was `done` and had `finish_when_done`.
    FinishCause {
        Deleted = "deleted",
        Done = "done",
    }

    /// Why a node was given up.
    RemovalCause {
        Deleted = "deleted",
        Timeout = "timeout",
    }

    /// Why a request has a pending unit: the first of these that applies.
    WaitReason {
        Claimed = "claimed",
        MaxRunningApps = "max_running_apps",
        NoNode = "no_node",
        MasterShare = "master_share",
        NextCycle = "next_cycle",
        LocalityWait = "locality_wait",
        Backoff = "backoff",
        Patience = "patience",
        RateLimit = "rate_limit",
        QueueMax = "queue_max",
        PreemptionOff = "preemption_off",
        NeedsMaster = "needs_master",
        Timeout = "timeout",
        NotStarved = "not_starved",
        Protected = "protected",
        VictimFloor = "victim_floor",
    }
}

impl From<KillCause> for EndCause {
    fn from(cause: KillCause) -> Self {
        match cause {
            KillCause::Preempted => Self::Preempted,
            KillCause::AppFinished => Self::AppFinished,
            KillCause::Released => Self::Released,
            KillCause::Unknown => Self::Unknown,
            KillCause::Drained => Self::Drained,
        }
    }
}

impl Outcome {
    /// Whether the container is still there as a victim.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Warned | Self::Killing | Self::Stuck)
    }
}

/// One victim of one claim, with the numbers that justified taking it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Preemption {
    pub id: Uuid,
    pub plan: Uuid,
    pub claim: Uuid,
    /// The event that decided it.
    #[schema(value_type = u64)]
    pub seq: Seq,
    /// The version of the configuration then in force.
    #[schema(value_type = u64)]
    pub config: Seq,
    pub decided_at: Time,
    /// When the grace ends.
    pub kill_at: Time,
    /// When the grace was to end, if it was extended because the node could not be told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_kill_at: Option<Time>,
    pub node: Name,
    pub outcome: Outcome,
    /// Why it was spared, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<DropCause>,
    pub victim: Victim,
    pub claimant: Claimant,
    pub reason: Reason,
    /// The victim's app, then each queue above it up to the one it shares with the claimant.
    pub floors: Vec<FloorCheck>,
    pub choice: Choice,
    pub history: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Victim {
    pub container: Name,
    pub app: Name,
    pub queue: Name,
    pub user: Option<Name>,
    pub resources: Resources,
    pub master: bool,
    pub started_at: Time,
    /// When it last saved its work, if its node had said so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpointed_at: Option<Time>,
    /// What was at stake when its unit was last preempted, if that counted towards its cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost_before: Option<Span>,
}

impl Victim {
    pub fn new(app: &App, container: &Container) -> Self {
        Self {
            container: container.id.clone(),
            app: app.id.clone(),
            queue: app.spec.queue.clone(),
            user: app.spec.user.clone(),
            resources: container.size.named.clone(),
            master: container.master,
            started_at: container.started_at,
            checkpointed_at: container.checkpointed_at(),
            lost_before: container.lost_before(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Claimant {
    pub app: Name,
    pub queue: Name,
    pub user: Option<Name>,
    pub request: Name,
    pub resources: Resources,
    /// When the claim became a container.
    pub granted_at: Option<Time>,
    /// That container.
    pub container: Option<Name>,
}

/// The starved queue or app on whose behalf the victim was taken.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Reason {
    pub kind: ReasonKind,
    pub queue: Name,
    /// Present when the starved entity is an app.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app: Option<Name>,
    /// When its clock started.
    pub since: Time,
    /// What it was running, in the resources of the target.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub usage: Totals,
    /// Its usage, less what was leaving it, plus the room held for it by earlier claims.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub settled: Totals,
    /// Its fair share or its min target, in the resources that count for it.
    #[schema(value_type = BTreeMap<String, f64>)]
    pub target: Portion,
    /// The whole decision in words.
    // Rendered for each reader and never stored.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schema(required = true)]
    pub text: String,
}

/// What one entity on the victim's side kept, in the resources that count for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FloorCheck {
    pub queue: Name,
    /// Present when the entity is the victim's app.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app: Option<Name>,
    #[schema(value_type = BTreeMap<String, f64>)]
    pub share: Portion,
    /// Its min target, if it has one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = BTreeMap<String, f64>)]
    pub min: Portion,
    /// What it had before this claim, with earlier claims counted.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub before: Totals,
    /// What it has with all of this claim's victims gone.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub after: Totals,
    /// Whether it ends under a floor, as its `floor` setting allowed.
    pub crossed: bool,
    /// Whether it did so with no floor at all: an app under `auto`, for a claim from outside.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waived: bool,
}

/// The cost of the victims of one claim, which no other legal set undercuts if `optimal`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Choice {
    /// The level at which the victims were found.
    pub locality: Level,
    /// The pass of the search that found the victims: 1 keeps every floor of `auto`, 2 waives
    /// those of apps, and 3 also lets queues cross. Absent with no victims, and in old records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u8>, minimum = 1, maximum = 3)]
    pub pass: Option<Pass>,
    /// False if the search stopped at its budget. The set is legal either way.
    pub optimal: bool,
    pub victims: u32,
    pub masters: u32,
    /// The work at stake: the sum of each victim's seconds at stake times its largest fraction of
    /// any cluster resource.
    pub lost_work: f64,
    /// The live nodes at that level.
    pub nodes_considered: u32,
}

/// How far the floors of `auto` give way in one round of the search for victims.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "u8", try_from = "u8")]
pub enum Pass {
    KeepFloors = 1,
    WaiveApps = 2,
    CrossQueues = 3,
}

impl Pass {
    pub const ALL: [Self; 3] = [Self::KeepFloors, Self::WaiveApps, Self::CrossQueues];
}

impl From<Pass> for u8 {
    fn from(pass: Pass) -> Self {
        pass as Self
    }
}

impl TryFrom<u8> for Pass {
    type Error = String;

    fn try_from(number: u8) -> Result<Self, String> {
        let pass = Self::ALL.into_iter().find(|&pass| pass as u8 == number);
        pass.ok_or_else(|| format!("there is no pass {number}"))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Step {
    #[schema(value_type = u64)]
    pub seq: Seq,
    pub at: Time,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<DropCause>,
}

/// A claim that would have been made but for `observe_only`. Nothing was warned or killed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Advice {
    /// The claimant.
    pub app: Name,
    pub queue: Name,
    pub request: Name,
    pub resources: Resources,
    pub node: Name,
    pub victims: Vec<Victim>,
    /// As it would have been recorded for the first victim.
    pub reason: Reason,
    pub choice: Choice,
}

/// A leaf that is over its fair share and may not be preempted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ProtectedQueue {
    pub queue: Name,
    #[schema(value_type = BTreeMap<String, f64>)]
    pub excess: Portion,
}

/// A starved request that a cycle passed over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Blocked {
    pub app: Name,
    pub request: Name,
    pub reason: WaitReason,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EndedContainer {
    pub id: Name,
    /// The event that placed or adopted it.
    pub seq: Seq,
    pub node: Name,
    pub app: Option<Name>,
    pub queue: Option<Name>,
    pub request: Option<Name>,
    pub index: Option<u32>,
    pub resources: Resources,
    pub master: bool,
    pub started_at: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpointed_at: Option<Time>,
    pub ended_at: Time,
    pub cause: EndCause,
    pub exit_code: Option<i64>,
    pub preemption: Option<Uuid>,
    pub requeued: bool,
}

impl EndedContainer {
    /// What being stopped cost it: the time since its start or its last checkpoint. One that exits
    /// with 0 has done its work, whatever it had been told.
    pub fn lost(&self) -> Option<Span> {
        let unsaved_since = self.checkpointed_at.unwrap_or(self.started_at);
        (self.exit_code != Some(0)).then(|| self.ended_at - unsaved_since)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FinishedApp {
    pub id: Name,
    /// The event that registered it.
    pub seq: Seq,
    pub spec: AppSpec,
    pub registered_at: Time,
    pub finished_at: Time,
    pub cause: FinishCause,
}

/// Where in the log a plan is.
#[derive(Clone, Debug, PartialEq)]
pub struct PlanSpan {
    pub id: Uuid,
    pub first: Seq,
    pub last: Seq,
    /// No request that stood blocked after this plan was blocked before this event.
    pub oldest_block: Seq,
}

/// A stretch of the log during which a request was blocked for one reason.
#[derive(Clone, Debug, PartialEq)]
pub struct BlockSpan {
    pub blocked: Blocked,
    pub from: Seq,
    pub until: Option<Seq>,
}

/// A row of the audit tables, new or in place of the one with the same key. Facts follow from
/// applying events, so the tables can be rebuilt from the log and checked against it.
#[derive(Clone, Debug, PartialEq)]
pub enum AuditRow {
    Preemption(Arc<Preemption>),
    Container(Box<EndedContainer>),
    App(Box<FinishedApp>),
    Plan(PlanSpan),
    Block(BlockSpan),
}
