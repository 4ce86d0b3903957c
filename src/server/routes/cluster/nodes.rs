//! Heartbeats, and reading and removing nodes.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;

use crate::api::{List, NodeView, NodeViews, Scope};
use crate::cluster::command::{Command, Heartbeat, Orders};
use crate::cluster::{NodeKey, Refusal};
use crate::server::auth::Caller;
use crate::server::http::error::Reply;
use crate::server::http::extract::{Id, JsonBody, Query, Rewind, ServiceState};
use crate::server::http::ownership::OwnNode;
use crate::server::http::paging::Paging;
use crate::server::http::reads::Reads;
use crate::server::routes::tag;
use crate::service::{Moment, Service};

/// Report a node's containers, and get its orders
///
/// The first heartbeat registers the node. A container that the service did not place is adopted,
/// and one that is left out has ended. Send one heartbeat at a time, about once a second.
#[utoipa::path(post, path = "/v1/nodes/{node}/heartbeat", tag = tag::SCHEDULE,
    params(("node" = String, Path)),
    request_body = Heartbeat,
    responses(
        (status = 200, description = "What to start, warn and kill.", body = Orders),
        (status = 409, description = "A later `seq` was already seen under this `boot`."),
    ),
)]
pub async fn heartbeat(
    State(service): ServiceState,
    caller: Caller,
    OwnNode(node): OwnNode,
    JsonBody(report): JsonBody<Heartbeat>,
) -> Reply<Json<Orders>> {
    let orders = service.heartbeat(&caller.actor, node.clone(), report).await?;
    Ok(Json(Orders { output_wanted: service.output.has_reads_for(&node), ..orders }))
}

fn viewer(service: &Service, moment: &Moment, scope: &Scope) -> impl FnMut(NodeKey) -> NodeView {
    let Moment { cluster, now, is_past } = moment;
    let mut views = NodeViews::new(cluster, *now);
    move |node| {
        let silent_for = service.silent_for(&cluster.nodes[node].id, *now).filter(|_| !is_past);
        views.of(node, silent_for).seen_from(scope)
    }
}

/// List the nodes
///
/// The live nodes with their containers, in the order in which they joined. A client sees the
/// containers under its queues, and a count of the others.
#[utoipa::path(get, path = "/v1/nodes", tag = tag::STATE, params(Rewind, Paging), responses(
    (status = 200, description = "A page of nodes.", body = List<NodeView>),
))]
pub async fn list_nodes(
    reads: Reads,
    Caller { scope, .. }: Caller,
    paging: Paging,
    Query(rewind): Query<Rewind>,
) -> Reply<Response> {
    let window = paging.window()?;
    reads
        .state(rewind.at, async move |service, moment| {
            let nodes = window.beyond(&moment.cluster.index.nodes);
            let mut view = viewer(&service, &moment, &scope);
            let views = nodes.map(|(seq, &node)| (seq, view(node)));
            Ok(Json(List::by_size(window, views)))
        })
        .await
}

/// Read a node
///
/// Its capacity, its labels, its usage and its containers, and any cordon or reservation.
#[utoipa::path(get, path = "/v1/nodes/{node}", tag = tag::STATE, params(("node" = String, Path), Rewind), responses(
    (status = 200, description = "The node.", body = NodeView),
    (status = 404, description = "No such node is live."),
))]
pub async fn get_node(
    reads: Reads,
    Caller { scope, .. }: Caller,
    Id(id): Id,
    Query(rewind): Query<Rewind>,
) -> Reply<Response> {
    reads
        .state(rewind.at, async move |service, moment| {
            let node = moment.cluster.node_key(&id).ok_or_else(|| Refusal::unknown("node", &id))?;
            Ok(Json(viewer(&service, &moment, &scope)(node)))
        })
        .await
}

/// Give a node up
///
/// Its containers are lost and its claims dropped, as if it had timed out. If it sends another
/// heartbeat it joins again, and is told to kill those containers.
#[utoipa::path(delete, path = "/v1/nodes/{node}", tag = tag::END, params(("node" = String, Path)), responses(
    (status = 204, description = "The node is gone, or already was."),
))]
pub async fn remove_node(
    State(service): ServiceState,
    caller: Caller,
    Id(node): Id,
) -> Reply<StatusCode> {
    service.execute(&caller.actor, Command::RemoveNode { node }).await?;
    Ok(StatusCode::NO_CONTENT)
}
