//! Listing the nodes that are reserved for starved requests.

use axum::Json;
use axum::response::Response;

use crate::api::{List, ReservationView};
use crate::server::auth::Caller;
use crate::server::http::error::Reply;
use crate::server::http::extract::{Query, Rewind};
use crate::server::http::paging::Paging;
use crate::server::http::reads::Reads;
use crate::server::routes::tag;
use crate::service::Moment;

/// List the reservations that stand
///
/// A starved request that finds no victims reserves a node, and a gang all that it needs. They then
/// empty for it. Reservations are in the order of their apps. A client sees them all, with the names
/// of other tenants withheld.
#[utoipa::path(get, path = "/v1/reservations", tag = tag::STATE, params(Rewind, Paging), responses(
    (status = 200, description = "A page of reservations.", body = List<ReservationView>),
))]
pub async fn list_reservations(
    reads: Reads,
    Caller { scope, .. }: Caller,
    paging: Paging,
    Query(rewind): Query<Rewind>,
) -> Reply<Response> {
    let window = paging.window()?;
    reads
        .state(rewind.at, async move |_, Moment { cluster, now, .. }| {
            let view = |(seq, it)| (seq, ReservationView::new(&cluster, it, now).seen_from(&scope));
            Ok(Json(List::by_size(window, window.beyond(&cluster.reservations).map(view))))
        })
        .await
}
