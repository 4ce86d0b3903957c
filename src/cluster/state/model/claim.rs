//! The two ways in which room on a node is kept for a pending unit.

use std::sync::Arc;

use uuid::Uuid;

use super::keys::{AppKey, NodeKey, RequestKey};
use crate::cluster::log::Choice;
use crate::cluster::types::{Seq, Size, Time};

/// Room that is held on a node for one pending unit while its victims leave.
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
    /// There is one preemption for each victim, including those that have left.
    pub preemptions: Vec<Uuid>,
}

/// A node that is kept for one unit until that fits.
#[derive(Clone, Copy, Debug)]
pub struct Reservation {
    pub request: RequestKey,
    pub node: NodeKey,
    pub made_at: Time,
    /// When a resource that the request needs was last freed on the node.
    pub progress_at: Time,
    /// Whether the unit has been placed or claimed for, anywhere.
    pub served: bool,
}
