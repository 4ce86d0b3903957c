//! The rows of the audit tables, which `apply` derives from events.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::app::AppSpec;
use super::blocked::Blocked;
use super::meter::Meter;
use super::preemption::Preemption;
use super::result::Ending;
use super::words::{EndCause, FinishCause, WaitReason};
use crate::cluster::types::{Name, Resources, Seq, Span, Time};

/// A row of the audit tables, which replaces any row with the same key. Rows follow from applying
/// events, so the tables can be rebuilt from the log and checked against it.
#[derive(Clone, Debug, PartialEq)]
pub enum AuditRow {
    Preemption(Arc<Preemption>),
    Container(Box<EndedContainer>),
    App(Box<FinishedApp>, Box<Ending>),
    Meter(Arc<Meter>),
    Plan(PlanSpan),
    Block(BlockSpan),
    ClassMember(ClassMember),
    LargeClass(LargeClass),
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peak_memory_mb: Option<u64>,
}

impl EndedContainer {
    /// The work that the container lost: the time since its start or its last checkpoint. One that
    /// exits with 0 has finished its work and loses none, even if it was told to stop.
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dependency: Option<Name>,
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

/// A range of the log during which a request was blocked for one reason.
#[derive(Clone, Debug, PartialEq)]
pub struct BlockSpan {
    pub blocked: Blocked,
    pub from: Seq,
    pub until: Option<Seq>,
}

/// A request in the small class of the event `seq`.
#[derive(Clone, Debug, PartialEq)]
pub struct ClassMember {
    pub seq: Seq,
    pub app: Name,
    pub request: Name,
    /// This is `None` if the event unblocked it.
    pub reason: Option<WaitReason>,
    /// The event at which the reason ceased to hold.
    pub until: Option<Seq>,
}

/// The large class of the event `seq`, among the apps of a leaf that `first` to `last` registered.
#[derive(Clone, Debug, PartialEq)]
pub struct LargeClass {
    pub seq: Seq,
    pub queue: Name,
    pub first: Seq,
    pub last: Seq,
}
