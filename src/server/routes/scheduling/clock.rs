//! Moving the clock of a service that was started with `--manual`.

use axum::Json;
use axum::extract::State;

use crate::api::{ClockMove, ClockReading};
use crate::cluster::command::Command;
use crate::server::auth::Caller;
use crate::server::http::error::Reply;
use crate::server::http::extract::{JsonBody, ServiceState};
use crate::server::routes::tag;

/// Move the manual clock
///
/// This route exists only when the service was started with `--manual`. It runs no cycle.
#[utoipa::path(post, path = "/v1/clock", tag = tag::OPERATE, request_body = ClockMove, responses(
    (status = 200, description = "The time after the move.", body = ClockReading),
    (status = 404, description = "The service runs on the real clock."),
))]
pub async fn advance_clock(
    State(service): ServiceState,
    caller: Caller,
    JsonBody(body): JsonBody<ClockMove>,
) -> Reply<Json<ClockReading>> {
    let cluster =
        service.execute(&caller.actor, Command::AdvanceClock { by: body.advance }).await?;
    Ok(Json(ClockReading { now: cluster.now }))
}
