use axum::extract::State;

use crate::http::Shared;
use crate::http::openapi::tag;
use crate::http::problem::Reply;

/// Check that the process is alive
///
/// Answers as soon as the service listens, also while it rebuilds its state.
#[utoipa::path(get, path = "/healthz", tag = tag::OPERATE, responses(
    (status = 200, description = "It is alive.", body = String),
))]
pub async fn health() -> &'static str {
    "ok\n"
}

/// Check that the service can answer
///
/// Succeeds once the state is rebuilt from the log.
#[utoipa::path(get, path = "/readyz", tag = tag::OPERATE, responses(
    (status = 200, description = "It is ready.", body = String),
))]
pub async fn readiness(State(service): Shared) -> Reply<&'static str> {
    service.cluster()?;
    Ok("ready\n")
}
