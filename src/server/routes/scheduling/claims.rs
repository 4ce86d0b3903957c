//! Listing the claims that are waiting for their victims to leave.

use axum::Json;
use axum::extract::State;

use crate::api::{ClaimView, List};
use crate::server::http::error::Reply;
use crate::server::http::extract::{Query, ServiceState};
use crate::server::http::paging::{NoFilter, Paging};
use crate::server::routes::tag;

/// List the claims that stand
///
/// A claim holds room on one node until its victims are gone, and then becomes a container.
#[utoipa::path(get, path = "/v1/claims", tag = tag::STATE, params(Paging), responses(
    (status = 200, description = "A page of claims.", body = List<ClaimView>),
))]
pub async fn list_claims(
    State(service): ServiceState,
    paging: Paging,
    _: Query<NoFilter>,
) -> Reply<Json<List<ClaimView>>> {
    let cluster = service.cluster()?;
    Ok(Json(
        paging.window()?.of(&cluster.claims).map(|claim| ClaimView::new(&cluster, claim)).into(),
    ))
}
