//! What the log stores about a node, besides its capacity.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::cluster::types::Name;

/// What a node says of itself, such as `gpu_model = a100`.
pub type Labels = BTreeMap<Name, Name>;

/// The sequence number of a heartbeat, which counts within one boot of the agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Beat {
    pub boot: Option<Name>,
    pub seq: u64,
}

/// Nothing new is placed or claimed on a cordoned node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cordon {
    /// Whether its containers are also warned, and killed after their grace.
    pub drain: bool,
    /// For people to read.
    pub reason: Option<Name>,
}
