//! Listing the queues with their usage and shares.

use axum::Json;
use axum::response::Response;

use crate::api::{List, QueueView};
use crate::server::auth::Caller;
use crate::server::http::error::Reply;
use crate::server::http::extract::{Query, Rewind};
use crate::server::http::paging::Paging;
use crate::server::http::reads::Reads;
use crate::server::routes::tag;
use crate::service::Moment;

/// List the queues
///
/// A flat list by name, parents included, each with its usage against its shares, its settings in
/// effect and its starvation clocks. A client does not get other tenants' queues that are on demand.
#[utoipa::path(get, path = "/v1/queues", tag = tag::STATE, params(Rewind, Paging), responses(
    (status = 200, description = "A page of queues.", body = List<QueueView>),
))]
pub async fn list_queues(
    reads: Reads,
    Caller { scope, .. }: Caller,
    paging: Paging,
    Query(rewind): Query<Rewind>,
) -> Reply<Response> {
    reads
        .state(rewind.at, async move |_, Moment { cluster, now, .. }| {
            let queues = cluster.index.queues.iter().map(|(name, key)| (name, *key));
            let queues = queues.filter(|(name, _)| !scope.hides_queue(name));
            let List { items: keys, next } = paging.by_name(queues)?;
            Ok(Json(List { items: QueueView::list(&cluster, keys, now), next }))
        })
        .await
}
