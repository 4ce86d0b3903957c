//! A write as it waits in the writer's queue, and the answer that it gets.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::error::ServiceError;
use super::procedure::Procedure;
use crate::cluster::command::Command;
use crate::cluster::{Cluster, Name, Plan, Time};

/// The actor of whatever a cycle decides.
pub const SCHEDULER: &str = "scheduler";

/// The actor of all that a mirror logs, by which its log is told from a scheduler's.
pub const MIRROR: &str = "(mirror)";

#[allow(clippy::large_enum_variant, reason = "nearly all work is a command")]
pub enum WriteOp {
    Command(Command),
    Procedure(Procedure),
    /// It logs what a mirror saw, at the time when it saw it.
    Observation(Procedure, Time),
    Cycle,
    /// It gives back the grace that was lost in a stall.
    ExtendGrace,
}

pub struct PendingWrite {
    pub actor: Name,
    pub op: WriteOp,
    pub reply: oneshot::Sender<Result<Committed, ServiceError>>,
}

/// The state after the batch that a write was in, and what the write did if it was a cycle.
pub struct Committed {
    pub cluster: Arc<Cluster>,
    pub cycled: Option<Cycled>,
}

pub struct Cycled {
    pub plan: Plan,
    /// Whether the cycle ran out of its budget.
    pub has_work_left: bool,
}
