//! The body and the reply of the call that moves the manual clock.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::cluster::{Span, Time};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ClockMove {
    pub advance: Span,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ClockReading {
    pub now: Time,
}
