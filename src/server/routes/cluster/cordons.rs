//! Cordoning and draining nodes, and putting them back in use.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;

use crate::api::{CordonView, List};
use crate::cluster::command::Command;
use crate::cluster::{ConflictKind, Cordon, Refusal};
use crate::server::auth::Caller;
use crate::server::http::error::Reply;
use crate::server::http::extract::{Body, Id, Query, Rewind, ServiceState};
use crate::server::http::paging::{NoFilter, Paging};
use crate::server::http::reads::Reads;
use crate::server::routes::tag;
use crate::service::Moment;

/// Cordon or drain a node
///
/// Nothing new is placed or claimed there. With `drain`, its containers are also warned, and killed
/// after their grace; a later call without `drain` lifts those warnings. With no body it is a plain
/// cordon. It outlasts heartbeats, restarts and the loss of the node.
#[utoipa::path(put, path = "/v1/nodes/{node}/cordon", tag = tag::OPERATE,
    params(("node" = String, Path)),
    request_body = Cordon,
    responses(
        (status = 200, description = "The cordon.", body = CordonView),
        (status = 404, description = "No such node is live or cordoned."),
        (status = 409, description = "Another call lifted the cordon at once."),
    ),
)]
pub async fn put_cordon(
    State(service): ServiceState,
    caller: Caller,
    Id(node): Id,
    // A query is refused, since ignoring `?drain=true` would leave the node undrained.
    _: Query<NoFilter>,
    body: Body,
) -> Reply<Json<CordonView>> {
    let cordon = if body.bytes.is_empty() { Cordon::default() } else { body.json()? };
    let command = Command::Cordon { node: node.clone(), cordon };
    let cluster = service.execute(&caller.actor, command).await?;
    let lifted = || {
        Refusal::conflict(ConflictKind::Overtaken, "node", "another call lifted the cordon at once")
    };
    Ok(Json(CordonView::of(&cluster, &node).ok_or_else(lifted)?))
}

/// Put a node back in use
///
/// Containers that a drain has only warned carry on.
#[utoipa::path(delete, path = "/v1/nodes/{node}/cordon", tag = tag::OPERATE, params(("node" = String, Path)), responses(
    (status = 204, description = "The node has no cordon any more, or had none."),
    (status = 404, description = "No such node is live or cordoned."),
))]
pub async fn remove_cordon(
    State(service): ServiceState,
    caller: Caller,
    Id(node): Id,
) -> Reply<StatusCode> {
    service.execute(&caller.actor, Command::Uncordon { node }).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List the cordons
///
/// By the name of the node, whether or not it is live.
#[utoipa::path(get, path = "/v1/cordons", tag = tag::STATE, params(Rewind, Paging), responses(
    (status = 200, description = "A page of cordons.", body = List<CordonView>),
))]
pub async fn list_cordons(
    reads: Reads,
    paging: Paging,
    Query(rewind): Query<Rewind>,
) -> Reply<Response> {
    reads
        .state(rewind.at, async move |_, Moment { cluster, .. }| {
            let List { items, next } =
                paging.by_name(cluster.cordons.keys().map(|node| (node, node)))?;
            let items =
                items.into_iter().filter_map(|node| CordonView::of(&cluster, node)).collect();
            Ok(Json(List { items, next }))
        })
        .await
}
