//! Listing the nodes that are reserved for starved requests.

use axum::Json;
use axum::extract::State;

use crate::api::{List, ReservationView};
use crate::server::auth::Caller;
use crate::server::http::error::Reply;
use crate::server::http::extract::{Query, Rewind, ServiceState};
use crate::server::http::paging::Paging;
use crate::server::routes::tag;

/// List the reservations that stand
///
/// A starved request that finds no victims reserves a node, which then empties for it. They are in
/// the order of their apps. A client sees them all, with the names of other tenants withheld.
#[utoipa::path(get, path = "/v1/reservations", tag = tag::STATE, params(Rewind, Paging), responses(
    (status = 200, description = "A page of reservations.", body = List<ReservationView>),
))]
pub async fn list_reservations(
    State(service): ServiceState,
    Caller { scope, .. }: Caller,
    paging: Paging,
    Query(rewind): Query<Rewind>,
) -> Reply<Json<List<ReservationView>>> {
    let cluster = service.moment(rewind.at).await?.cluster;
    let page = paging.window()?.of(&cluster.reservations);
    Ok(Json(page.map(|it| ReservationView::new(&cluster, it).seen_from(&scope)).into()))
}
