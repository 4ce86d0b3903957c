//! What a cycle records about the starved requests that it made no claim for.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::preemption::{Choice, Reason, Victim};
use super::words::WaitReason;
use crate::cluster::types::{Name, Portion, Resources, Seq};

/// A starved request that a cycle passed over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Blocked {
    pub app: Name,
    pub request: Name,
    pub reason: WaitReason,
}

impl From<(&(Name, Name), &(Seq, WaitReason))> for Blocked {
    /// Reads an entry of `Cluster::blocked`.
    fn from(((app, request), &(_, reason)): (&(Name, Name), &(Seq, WaitReason))) -> Self {
        Self { app: app.clone(), request: request.clone(), reason }
    }
}

/// A leaf that is over its fair share and may not be preempted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ProtectedQueue {
    pub queue: Name,
    #[schema(value_type = BTreeMap<String, f64>)]
    pub excess: Portion,
}

/// A claim that would have been made but for `observe_only`. Nothing was warned or killed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Advice {
    /// The claimant.
    pub app: Name,
    pub queue: Name,
    pub request: Name,
    /// The ask, or for a gang the sum of its members' asks.
    pub resources: Resources,
    /// How many members it has, if it is a gang.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub members: Option<u32>,
    /// The node of its unit, or of a gang's first member.
    pub node: Name,
    /// Every node of a gang.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<Name>,
    pub victims: Vec<Victim>,
    /// As it would have been recorded for the first victim.
    pub reason: Reason,
    pub choice: Choice,
}
