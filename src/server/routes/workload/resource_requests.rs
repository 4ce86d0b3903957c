//! Asking for containers with the `ResourceRequest` rows that a YARN application master sends.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::RequestView;
use crate::cluster::{Cluster, Name};
use crate::server::auth::Caller;
use crate::server::http::error::Reply;
use crate::server::http::extract::{Body, ServiceState};
use crate::server::http::ownership::OwnApp;
use crate::server::routes::tag;
use crate::service::Procedure;
use crate::support::input;
use crate::yarn::rows::{self, AskTable, Row};

/// All that an app still wants, in YARN's words. The bare array is read too.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ResourceRequests {
    #[serde(alias = "resource_requests")]
    pub resource_requests: Vec<Row>,
}

#[derive(Serialize, ToSchema)]
pub struct Outstanding {
    /// The requests that stand for the rows.
    requests: Vec<RequestView>,
}

impl Outstanding {
    pub fn of(cluster: &Cluster, app: &Name) -> Self {
        Self { requests: rows::active_requests(cluster, app).map(RequestView::from).collect() }
    }
}

/// Ask for containers as a YARN app does
///
/// The rows replace those of the last call, all or none. Rows of one priority, allocation request
/// id and capability are one ask: its `*` row is the total, and host and rack rows overlap that.
///
/// `numContainers` is what is still outstanding. So a repeat changes nothing until a container is
/// granted, and after that asks for another.
#[utoipa::path(put, path = "/v1/apps/{app}/resource-requests", tag = tag::SCHEDULE,
    params(("app" = String, Path)),
    request_body = ResourceRequests,
    responses(
        (status = 200, description = "The requests.", body = Outstanding),
        (status = 404, description = "No such app was ever registered."),
        (status = 409, description = "The app has finished."),
    ),
)]
pub async fn put_resource_requests(
    State(service): ServiceState,
    caller: Caller,
    OwnApp(app): OwnApp,
    mut body: Body,
) -> Reply<Json<Outstanding>> {
    let text = input::text(&body.bytes)?;
    if text.trim_start().starts_with('[') {
        body.bytes = format!(r#"{{"resourceRequests":{text}}}"#).into();
    }
    let table = AskTable::checked(&body.json::<ResourceRequests>()?.resource_requests)?;
    let id = app.clone();
    let replace = Procedure::new(vec![app.clone()], move |tx, finished| {
        rows::replace(tx, &id, &table, finished)
    });
    let cluster = service.perform(&caller.actor, replace).await?;
    Ok(Json(Outstanding::of(&cluster, &app)))
}
