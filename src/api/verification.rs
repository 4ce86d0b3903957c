//! The result of verifying one preemption.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::ChoiceProof;
use crate::cluster::Seq;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Verification {
    pub preemption: Uuid,
    /// Whether every check passed.
    pub verified: bool,
    /// They stop at the first that fails.
    pub checks: Vec<Check>,
    /// Whether the victims were the cheapest. Null if the checks stopped before `choice`.
    pub choice: Option<ChoiceProof>,
    /// The last event of the plan and its hash, to keep for `evenhand verify --expect`.
    #[schema(value_type = Option<u64>)]
    pub seq: Option<Seq>,
    pub hash: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Check {
    /// `chain`, `rules`, `record`, `choice` or `history`. Later releases may add more.
    pub name: String,
    pub passed: bool,
    pub text: String,
}
