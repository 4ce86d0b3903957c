//! Reading and releasing containers.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;

use super::apps::read_live;
use crate::api::{ContainerView, List, Scope};
use crate::cluster::command::Command;
use crate::cluster::{AppKey, Name, Refusal};
use crate::server::auth::Caller;
use crate::server::http::error::Reply;
use crate::server::http::extract::{Id, Query, Rewind, ServiceState};
use crate::server::http::ownership::{OwnApp, require_changeable};
use crate::server::http::paging::{NoFilter, Paging};
use crate::server::http::reads::Reads;
use crate::server::routes::tag;
use crate::service::{Moment, Service};

/// The live or ended container with this id. Another tenant's is `None`, so that a client cannot
/// tell that it exists.
pub async fn visible_container(
    service: &Service,
    scope: &Scope,
    id: &Name,
) -> Reply<Option<ContainerView>> {
    let cluster = service.cluster()?;
    let found = match cluster.container(id) {
        Some((node, container)) => Some(ContainerView::live(&cluster, node, container)),
        None => service.store.ended_container(id).await?.map(ContainerView::from),
    };
    Ok(found.filter(|it| scope.covers_container(it.queue.as_deref())))
}

pub(super) async fn find(service: &Service, scope: &Scope, id: &Name) -> Reply<ContainerView> {
    let found = visible_container(service, scope, id).await?;
    Ok(found.ok_or_else(|| Refusal::unknown("container", id))?)
}

/// Read a container
///
/// Its state and, once it has ended, the cause, the exit code and any preemption.
#[utoipa::path(get, path = "/v1/containers/{container}", tag = tag::STATE, params(("container" = String, Path)), responses(
    (status = 200, description = "The container, live or ended.", body = ContainerView),
    (status = 404, description = "No such container was ever placed or adopted."),
))]
pub async fn get_container(
    State(service): ServiceState,
    caller: Caller,
    Id(id): Id,
) -> Reply<Json<ContainerView>> {
    find(&service, &caller.scope, &id).await.map(Json)
}

/// Release a container
///
/// Its node is told to kill it, and its unit is not requeued. That is no preemption.
#[utoipa::path(delete, path = "/v1/containers/{container}", tag = tag::END, params(("container" = String, Path)), responses(
    (status = 204, description = "The container is released, or has already ended."),
    (status = 404, description = "No such container was ever placed or adopted."),
))]
pub async fn release_container(
    State(service): ServiceState,
    caller: Caller,
    Id(container): Id,
) -> Reply<StatusCode> {
    service.check_is_leader()?;
    let of = find(&service, &caller.scope, &container).await?.app;
    match &of {
        Some(app) => require_changeable(&service, &caller, app).await?,
        None if caller.is_unconfined() => {}
        None => return Err(Refusal::forbidden("container", "it is no app's, so no user's").into()),
    }
    service.execute(&caller.actor, Command::ReleaseContainer { container, of }).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List an app's live containers
///
/// All of them, in the order in which they were placed or adopted. The app itself has only the first.
#[utoipa::path(get, path = "/v1/apps/{app}/containers", tag = tag::STATE, params(("app" = String, Path), Rewind, Paging), responses(
    (status = 200, description = "A page of containers.", body = List<ContainerView>),
    (status = 404, description = "No such app was ever registered."),
))]
pub async fn list_containers(
    reads: Reads,
    OwnApp(id): OwnApp,
    paging: Paging,
    Query(rewind): Query<Rewind>,
) -> Reply<Response> {
    let window = paging.window()?;
    let page = move |Moment { cluster, .. }, app: AppKey| {
        let view = |(seq, &node)| {
            (seq, ContainerView::live(&cluster, node, cluster.container_at(node, seq)))
        };
        List::by_size(window, window.beyond(&cluster.apps[app].containers).map(view))
    };
    read_live(&reads, id, rewind.at, page).await
}

/// List an app's ended containers
///
/// Each with its cause and exit code, in the order in which they were placed or adopted.
#[utoipa::path(get, path = "/v1/apps/{app}/ended-containers", tag = tag::STATE, params(("app" = String, Path), Paging), responses(
    (status = 200, description = "A page of containers.", body = List<ContainerView>),
    (status = 404, description = "The caller is a client, and has no such app."),
))]
pub async fn list_ended_containers(
    reads: Reads,
    OwnApp(app): OwnApp,
    paging: Paging,
    _: Query<NoFilter>,
) -> Reply<Response> {
    let window = paging.window()?;
    reads
        .search(async move |service| {
            let page = service.store.ended_containers(&app, window).await?;
            Ok(Json(List::from(page.map(ContainerView::from))))
        })
        .await
}
