//! The probes for liveness, readiness and leadership. They need no token.

use axum::extract::State;

use crate::api::ProblemCode;
use crate::server::http::error::{ApiError, Reply};
use crate::server::http::extract::ServiceState;
use crate::server::routes::tag;
use crate::service::InstanceRole;

/// Check that the process is alive
///
/// Answers as soon as the service listens, also while it rebuilds its state. It fails from a cycle
/// that a fault has stopped until the next that succeeds.
#[utoipa::path(get, path = "/healthz", tag = tag::OPERATE, responses(
    (status = 200, description = "It is alive.", body = String),
    (status = 503, description = "Its last cycle failed, so nothing is being scheduled."),
))]
pub async fn health(State(service): ServiceState) -> Reply<&'static str> {
    if service.metrics.last_cycle_failed() {
        let why =
            "the last cycle failed, so nothing is being scheduled; the service's log says why";
        return Err(ApiError::new(ProblemCode::CycleFailed, why));
    }
    Ok("ok\n")
}

/// Check that the service can answer
///
/// Succeeds once the state is rebuilt from the log, on a standby too.
#[utoipa::path(get, path = "/readyz", tag = tag::OPERATE, responses(
    (status = 200, description = "It is ready.", body = String),
))]
pub async fn readiness(State(service): ServiceState) -> Reply<&'static str> {
    service.cluster()?;
    Ok("ready\n")
}

/// Check that this instance takes writes
///
/// Of several instances on one Postgres database, it succeeds on the leader only.
#[utoipa::path(get, path = "/readyz/leader", tag = tag::OPERATE, responses(
    (status = 200, description = "It leads.", body = String),
    (status = 503, description = "It is starting, or is a standby."),
))]
pub async fn leadership(State(service): ServiceState) -> Reply<&'static str> {
    match service.role() {
        InstanceRole::Leader => Ok("leader\n"),
        _ => Err(ApiError::new(ProblemCode::NoLeader, "this instance does not lead")),
    }
}
