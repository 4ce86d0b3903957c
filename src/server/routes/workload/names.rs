//! Finding a container by a name that outlives it, such as that of a pod.

use axum::Json;
use axum::response::Response;

use super::containers::visible_container;
use crate::api::{ContainerView, Named, Scope};
use crate::cluster::{Cluster, Name, Refusal};
use crate::server::auth::Caller;
use crate::server::http::error::Reply;
use crate::server::http::extract::Id;
use crate::server::http::reads::Reads;
use crate::server::routes::tag;
use crate::service::Service;

/// Find a container by its name
///
/// The container with this id, or else the newest whose id is the name, `@` and a suffix, whether it
/// is still to be placed, runs or has ended. A Kubernetes pod has the name `NAMESPACE/POD`.
#[utoipa::path(get, path = "/v1/names/{name}", tag = tag::STATE, params(("name" = String, Path)), responses(
    (status = 200, description = "The ids of the container and of its app.", body = Named),
    (status = 404, description = "No container has this name."),
))]
pub async fn get_named(
    reads: Reads,
    Caller { scope, .. }: Caller,
    Id(name): Id,
) -> Reply<Response> {
    reads
        .search(async move |service| {
            let found = newest(&service, &scope, &name).await?;
            Ok(Json(found.ok_or_else(|| Refusal::unknown("container", &name))?))
        })
        .await
}

async fn newest(service: &Service, scope: &Scope, name: &Name) -> Reply<Option<Named>> {
    if let Some(ContainerView { id, app, .. }) = visible_container(service, scope, name).await? {
        return Ok(Some(Named { container: Some(id), app }));
    }
    let prefix = format!("{name}{}", Named::SEPARATOR);
    let cluster = service.cluster()?;
    if let Some(found) =
        pending(&cluster, scope, &prefix).or_else(|| live(&cluster, scope, &prefix))
    {
        return Ok(Some(found));
    }
    let ended = service.store.last_ended_with_prefix(&prefix).await?;
    let visible = ended.filter(|it| scope.covers_container(it.queue.as_deref()));
    Ok(visible.map(|it| Named { container: Some(it.id), app: it.app }))
}

fn pending(cluster: &Cluster, scope: &Scope, prefix: &str) -> Option<Named> {
    let (_, request) = cluster.requests.iter().find(|(_, request)| {
        let mut ids = (0..).zip(&request.spec.container_ids);
        ids.any(|(index, id)| id.starts_with(prefix) && request.is_pending(index))
    })?;
    let app = &cluster.apps[request.app];
    scope.covers(&app.spec.queue).then(|| Named { container: None, app: Some(app.id.clone()) })
}

fn live(cluster: &Cluster, scope: &Scope, prefix: &str) -> Option<Named> {
    let containers = cluster.nodes.iter().flat_map(|(_, node)| &node.containers);
    let newest = containers.filter(|it| it.id.starts_with(prefix)).max_by_key(|it| it.seq)?;
    let (container, app) = (Some(newest.id.clone()), cluster.app_id(newest).cloned());
    scope.covers_live(cluster, newest).then_some(Named { container, app })
}
