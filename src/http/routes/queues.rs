use axum::Json;
use axum::extract::State;

use crate::http::Shared;
use crate::http::extract::{Query, Rewind};
use crate::http::openapi::tag;
use crate::http::paging::{List, Paging, bad_cursor};
use crate::http::problem::Reply;
use crate::http::views::QueueView;
use crate::service::Moment;

/// List the queues
///
/// A flat list by name, parents included, each with its usage against its shares, its settings in
/// effect and its starvation clocks.
#[utoipa::path(get, path = "/v1/queues", tag = tag::STATE, params(Rewind, Paging), responses(
    (status = 200, description = "A page of queues.", body = List<QueueView>),
))]
pub async fn list_queues(
    State(service): Shared,
    paging: Paging,
    Query(rewind): Query<Rewind>,
) -> Reply<Json<List<QueueView>>> {
    let Moment { cluster, now, .. } = service.moment(rewind.at).await?;
    // The cursor is the last name, in hexadecimal to be safe in a URL.
    let last = paging.cursor.as_ref().map(hex::decode).transpose().map_err(|_| bad_cursor())?;
    let mut queues: Vec<_> = cluster.index.queues.iter().collect();
    if paging.is_descending() {
        queues.reverse();
    }
    if let Some(last) = &last {
        let onward = if paging.is_descending() {
            std::cmp::Ordering::Less
        } else {
            std::cmp::Ordering::Greater
        };
        queues.retain(|(name, _)| name.as_bytes().cmp(last) == onward);
    }
    let next = (queues.len() > paging.limit())
        .then(|| hex::encode(queues[paging.limit() - 1].0.as_bytes()));
    let keys: Vec<_> = queues.into_iter().take(paging.limit()).map(|(_, key)| *key).collect();
    let items = service.compute(move || QueueView::list(&cluster, keys, now)).await?;
    Ok(Json(List { items, next }))
}
