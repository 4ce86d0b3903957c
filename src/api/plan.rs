//! The reply to a cycle or a dry run.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::cluster::Plan;
use crate::explain::QueueChange;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PlanReply {
    #[serde(flatten)]
    pub plan: Plan,
    /// For a dry run: every queue, as it is and as it would be.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shares: Vec<QueueChange>,
}
