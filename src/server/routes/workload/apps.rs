//! Reading, changing and finishing apps, and asking why one waits.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use crate::api::{AppView, At, Explanations, PriorityChange};
use crate::cluster::command::Command;
use crate::cluster::{App, AppKey, AppResult, AppSpec, Cluster, ConflictKind, Name, Refusal};
use crate::server::auth::Caller;
use crate::server::http::error::Reply;
use crate::server::http::extract::{JsonBody, Query, Rewind, ServiceState, Unpaged};
use crate::server::http::ownership::OwnApp;
use crate::server::http::paging::Paging;
use crate::server::http::reads::Reads;
use crate::server::routes::tag;
use crate::service::{Moment, Procedure, Service};

/// An app with no more requests and containers than this is answered without waiting in a lane.
const FEW_ROWS: usize = 64;

pub fn is_large(cluster: &Cluster, app: AppKey) -> bool {
    let app = &cluster.apps[app];
    app.requests.len() + app.containers.len() > FEW_ROWS
}

pub async fn find(service: &Service, cluster: &Cluster, id: &Name) -> Reply<AppView> {
    let live = cluster.app_key(id).map(|app| AppView::live(cluster, app));
    let past =
        async || service.store.past_app(id, cluster.seq).await.map(|it| it.map(AppView::from));
    match live {
        // The state does not hold the actors of events.
        Some(live) if live.result == Some(AppResult::Cancelled) => {
            Ok(AppView { cancelled_by: past().await?.and_then(|it| it.cancelled_by), ..live })
        }
        Some(live) => Ok(live),
        // An app that is not in a state has either finished or was registered after it.
        None => Ok(past().await?.ok_or_else(|| Refusal::unknown("app", id))?),
    }
}

/// Answers with what `show` makes of a live app. One that has finished has nothing to show.
pub async fn read_live<T: Serialize + Default>(
    reads: &Reads,
    id: Name,
    at: Option<At>,
    show: impl FnOnce(Moment, AppKey) -> T + Send + 'static,
) -> Reply<Response> {
    // The present is looked up here, so that a database that hangs does not hold up the lane.
    if at.is_none() {
        let cluster = reads.service.cluster()?;
        if cluster.app_key(&id).is_none() {
            return find(&reads.service, &cluster, &id)
                .await
                .map(|_| Json(T::default()).into_response());
        }
    }
    reads
        .state(at, async move |service, moment| match moment.cluster.app_key(&id) {
            Some(app) => Ok(Json(show(moment, app))),
            None => find(&service, &moment.cluster, &id).await.map(|_| Json(T::default())),
        })
        .await
}

pub async fn show_written(reads: &Reads, cluster: Arc<Cluster>, id: &Name) -> Reply<Response> {
    match cluster.app_key(id).filter(|&app| is_large(&cluster, app)) {
        Some(app) => reads.written(move || Json(AppView::live(&cluster, app))).await,
        None => Ok(Json(find(&reads.service, &cluster, id).await?).into_response()),
    }
}

/// Change an app's priority
///
/// The rest of the app stays as it is, whoever changes that meanwhile. A priority ranks the app in
/// its leaf, and buys nothing from another queue.
#[utoipa::path(put, path = "/v1/apps/{app}/priority", tag = tag::SET_UP,
    params(("app" = String, Path)),
    request_body = PriorityChange,
    responses(
        (status = 200, description = "The app.", body = AppView),
        (status = 404, description = "No such app was ever registered."),
        (status = 409, description = "The app has finished."),
    ),
)]
pub async fn put_priority(
    reads: Reads,
    caller: Caller,
    OwnApp(id): OwnApp,
    JsonBody(PriorityChange { priority }): JsonBody<PriorityChange>,
) -> Reply<Response> {
    let app = id.clone();
    let steps = Procedure::new(vec![id.clone()], move |tx, finished| {
        let spec = match tx.app_key(&app).map(|key| &tx.apps[key]) {
            Some(App { finished: None, spec, .. }) => AppSpec { priority, ..spec.clone() },
            None if !finished.contains_key(&app) => return Err(Refusal::unknown("app", &app)),
            _ => {
                return Err(Refusal::conflict(
                    ConflictKind::AppFinished,
                    "app",
                    format!("{app} has finished"),
                ));
            }
        };
        tx.execute(Command::PutApp { app: app.clone(), spec }, finished)
    });
    let cluster = reads.service.perform(&caller.actor, steps).await?;
    show_written(&reads, cluster, &id).await
}

/// Read an app
///
/// Its usage against its share, its requests, and its live containers with any warning. If either
/// list is over 1 MiB it is cut, and `omitted` counts the rest.
#[utoipa::path(get, path = "/v1/apps/{app}", tag = tag::STATE, params(("app" = String, Path), Rewind), responses(
    (status = 200, description = "The app, finished or not.", body = AppView),
    (status = 404, description = "No such app was ever registered."),
))]
pub async fn get_app(
    reads: Reads,
    caller: Caller,
    OwnApp(id): OwnApp,
    Query(rewind): Query<Rewind>,
) -> Reply<Response> {
    let cluster = reads.service.cluster()?;
    if rewind.at.is_none() && !cluster.app_key(&id).is_some_and(|app| is_large(&cluster, app)) {
        let app = find(&reads.service, &cluster, &id).await?;
        return Ok(Json(caller.view_app(app)).into_response());
    }
    drop(cluster);
    reads
        .state(rewind.at, async move |service, moment| {
            Ok(Json(caller.view_app(find(&service, &moment.cluster, &id).await?)))
        })
        .await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Finishing {
    /// Warn its containers, and kill them only after their queue's `grace`.
    grace: Option<bool>,
}

/// Finish an app
///
/// Its requests go, and its containers are ordered killed. That is no preemption. Without `grace`,
/// this also cuts short the grace that an earlier call gave.
#[utoipa::path(delete, path = "/v1/apps/{app}", tag = tag::END, params(("app" = String, Path), Finishing), responses(
    (status = 204, description = "The app has finished, or already had."),
    (status = 404, description = "No such app was ever registered."),
))]
pub async fn finish_app(
    State(service): ServiceState,
    caller: Caller,
    OwnApp(app): OwnApp,
    Unpaged(Finishing { grace }): Unpaged<Finishing>,
) -> Reply<StatusCode> {
    let command =
        if grace == Some(true) { Command::CancelApp { app } } else { Command::FinishApp { app } };
    service.execute(&caller.actor, command).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Ask why an app waits
///
/// Answers for the state as it is now, with the numbers and with what would change the answer. A
/// page has 1,000 requests unless `limit` is less, and if there are more, their `total` and `next`.
#[utoipa::path(get, path = "/v1/apps/{app}/explain", tag = tag::SCHEDULE, params(("app" = String, Path), Rewind, Paging), responses(
    (status = 200, description = "Why each request waits.", body = Explanations),
    (status = 404, description = "No such app was ever registered."),
))]
pub async fn explain_app(
    reads: Reads,
    OwnApp(id): OwnApp,
    paging: Paging,
    Query(rewind): Query<Rewind>,
) -> Reply<Response> {
    let window = paging.largest_by_default().window()?;
    let page = move |it: Moment, app| Explanations::page(&it.cluster, it.now, app, window);
    read_live(&reads, id, rewind.at, page).await
}
