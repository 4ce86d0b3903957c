//! Listing the claims that are waiting for their victims to leave.

use axum::Json;
use axum::response::Response;

use crate::api::{ClaimView, List};
use crate::server::http::error::Reply;
use crate::server::http::extract::Query;
use crate::server::http::paging::{NoFilter, Paging};
use crate::server::http::reads::Reads;
use crate::server::routes::tag;
use crate::service::Moment;

/// List the claims that stand
///
/// A claim holds room until its victims are gone, and then becomes a container, or a whole gang.
#[utoipa::path(get, path = "/v1/claims", tag = tag::STATE, params(Paging), responses(
    (status = 200, description = "A page of claims.", body = List<ClaimView>),
))]
pub async fn list_claims(reads: Reads, paging: Paging, _: Query<NoFilter>) -> Reply<Response> {
    let window = paging.window()?;
    reads
        .state(None, async move |_, Moment { cluster, .. }| {
            let claims = window.beyond(&cluster.claims);
            let views = claims.map(|(seq, claim)| (seq, ClaimView::new(&cluster, claim)));
            Ok(Json(List::by_size(window, views)))
        })
        .await
}
