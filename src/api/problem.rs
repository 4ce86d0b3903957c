//! The body of every error reply, as RFC 9457 describes it. The service always sends `type`,
//! `title`, `status` and `code`, but a client needs only `detail`.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::ProblemCode;

/// Why a call failed. A call refused with a 4xx has changed nothing.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Problem)]
pub struct ProblemDetails {
    #[serde(default)]
    #[schema(required = true)]
    pub r#type: String,
    #[serde(default)]
    #[schema(required = true)]
    pub title: String,
    #[serde(default)]
    #[schema(required = true)]
    pub status: u16,
    #[serde(default)]
    #[schema(required = true)]
    pub code: ProblemCode,
    /// What is wrong, beginning with the field if there is one.
    pub detail: String,
    /// The field or parameter at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
}
