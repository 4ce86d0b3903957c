//! An app as it is logged.

use serde::{Deserialize, Serialize};

use super::omitted::is_default;
use crate::cluster::config::queue_mapping::PlacedBy;
use crate::cluster::types::Name;

/// An app after its queue has been chosen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AppSpec {
    /// The full name of a leaf queue.
    pub queue: Name,
    #[serde(default)]
    pub user: Option<Name>,
    #[serde(default = "default_weight")]
    pub weight: f64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i32,
    #[serde(default)]
    pub finish_when_done: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placed_by: Option<PlacedBy>,
}

impl AppSpec {
    pub fn in_queue(queue: Name) -> Self {
        Self {
            queue,
            user: None,
            weight: 1.0,
            priority: 0,
            finish_when_done: false,
            placed_by: None,
        }
    }
}

pub fn default_weight() -> f64 {
    1.0
}
