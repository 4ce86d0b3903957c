//! The body that asks for a cycle or a dry run, and its reply.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa::openapi::schema::{ObjectBuilder, SchemaType, Type};
use uuid::Uuid;

use super::At;
use crate::cluster::{Config, Plan, Span};
use crate::explain::{QueueChange, SupposedRequest};

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PlanOrder {
    /// Change nothing, start no clock and log nothing.
    pub dry_run: bool,
    #[schema(schema_with = at_schema)]
    pub at: Option<At>,
    /// For a dry run, in place of `at`: run the cycle that decided this preemption again, from the
    /// state before it and at its time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Uuid>,
    /// For a dry run: as if this were the configuration.
    pub config: Option<Config>,
    /// For a dry run: as if these had been asked for too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<SupposedRequest>,
    /// For a dry run: as if this much time passed first, with the starvation clocks running and
    /// the nodes carrying out the orders that they have.
    pub advance: Option<Span>,
}

fn at_schema() -> ObjectBuilder {
    let about =
        "For a dry run: start from just after the event with this `seq`, or from this time.";
    ObjectBuilder::new()
        .schema_type(SchemaType::from_iter([Type::Integer, Type::String, Type::Null]))
        .description(Some(about))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PlanReply {
    #[serde(flatten)]
    pub plan: Plan,
    /// For a dry run: every queue, as it is and as it would be.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shares: Vec<QueueChange>,
    /// Whether some waiting requests were not reached. Ask for another plan to go on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
}
