//! Reporting how up to date a mirror is.

use axum::Json;
use axum::extract::State;

use crate::api::{MirrorStatus, ProblemCode};
use crate::server::http::error::{ApiError, Reply};
use crate::server::http::extract::ServiceState;
use crate::server::routes::tag;
use crate::service::Service;

pub fn status(service: &Service) -> Reply<MirrorStatus> {
    let why = "this service is a scheduler, and no mirror";
    service.mirror_status().ok_or_else(|| ApiError::new(ProblemCode::NoRoute, why))
}

/// Check how fresh a mirror's picture is
///
/// Only a service that was started with `evenhand yarn mirror` has this route.
#[utoipa::path(get, path = "/v1/mirror", tag = tag::OPERATE, responses(
    (status = 200, description = "The age of the picture, and what it lacks.", body = MirrorStatus),
))]
pub async fn get_mirror(State(service): ServiceState) -> Reply<Json<MirrorStatus>> {
    status(&service).map(Json)
}
