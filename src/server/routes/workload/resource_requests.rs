//! Asking for containers with the `ResourceRequest` rows that a YARN application master sends.

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::apps::is_large;
use crate::api::{RequestView, first_that_fit};
use crate::cluster::{Cluster, Name};
use crate::server::auth::Caller;
use crate::server::http::error::Reply;
use crate::server::http::extract::Body;
use crate::server::http::ownership::RunnableApp;
use crate::server::http::reads::Reads;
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
    /// How many there are. It is there only if the list was cut, which it is at 1 MiB.
    /// `GET /v1/apps/{app}/requests` has all of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<usize>,
}

impl Outstanding {
    pub fn of(cluster: &Cluster, app: &Name) -> Self {
        let requests = first_that_fit(rows::active_requests(cluster, app).map(RequestView::from));
        let total = rows::active_requests(cluster, app).count();
        Self { total: (total > requests.len()).then_some(total), requests }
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
    reads: Reads,
    caller: Caller,
    RunnableApp(app): RunnableApp,
    mut body: Body,
) -> Reply<Response> {
    let text = input::text(&body.bytes)?;
    if text.trim_start().starts_with('[') {
        body.bytes = format!(r#"{{"resourceRequests":{text}}}"#).into();
    }
    let table = AskTable::checked(&body.json::<ResourceRequests>()?.resource_requests)?;
    let id = app.clone();
    let replace = Procedure::new(vec![app.clone()], move |tx, finished| {
        rows::replace(tx, &id, &table, finished)
    });
    let cluster = reads.service.perform(&caller.actor, replace).await?;
    let is_large = cluster.app_key(&app).is_some_and(|app| is_large(&cluster, app));
    let reply = move || Json(Outstanding::of(&cluster, &app));
    if is_large { reads.written(reply).await } else { Ok(reply().into_response()) }
}
