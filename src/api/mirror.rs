//! The status of a mirror.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::cluster::{Span, Time};

/// How well a mirror knows the cluster that it shows.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct MirrorStatus {
    /// Where the picture came from. Null until there has been one since the start.
    pub source: Option<String>,
    /// The time for which every other route answers. It stands still while polls fail.
    pub as_of: Time,
    /// How long ago that was.
    pub age_seconds: f64,
    /// Whether the last poll failed, or none has succeeded since the start.
    pub stale: bool,
    /// Why the last poll failed.
    pub error: Option<String>,
    /// What the picture lacks, or only estimates.
    pub gaps: Vec<String>,
}

impl MirrorStatus {
    pub fn age(&self) -> Span {
        Span::seconds(self.age_seconds as i64)
    }
}
