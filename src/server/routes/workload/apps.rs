//! Registering, reading and finishing apps, and asking why one waits.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::IntoParams;
use uuid::Uuid;

use crate::api::{AppView, At, Explanations, List, Scope, Submission};
use crate::cluster::command::Command;
use crate::cluster::{App, AppForm, AppSpec, Cluster, Name, Refusal, RequestSpec};
use crate::explain::sentence::WITHHELD;
use crate::server::auth::Caller;
use crate::server::http::error::Reply;
use crate::server::http::extract::{Id, JsonBody, Query, Rewind, ServiceState};
use crate::server::http::ownership::{OwnApp, is_visible, require_queue};
use crate::server::http::paging::Paging;
use crate::server::routes::tag;
use crate::service::{Moment, Procedure, Service, ServiceError};

pub async fn find(service: &Service, cluster: &Cluster, id: &Name) -> Reply<AppView> {
    if let Some(app) = cluster.app_key(id) {
        return Ok(AppView::live(cluster, app));
    }
    // An app that is not in a state has either finished or was registered after it.
    let finished = service.store.finished_app_as_of(id, cluster.seq).await?;
    Ok(finished.ok_or_else(|| Refusal::unknown("app", id))?.into())
}

/// Chooses an app's queue, without revealing the queue of another tenant's app that has this id. A
/// queue outside the scope is refused as unknown.
fn map_to_visible_queue(
    cluster: &Cluster,
    scope: &Scope,
    id: &str,
    form: AppForm,
) -> Result<AppSpec, Refusal> {
    let known = cluster.app_key(id).map(|app| &cluster.apps[app].spec);
    let spec = cluster.map_to_queue(form, known.filter(|known| scope.covers(&known.queue)))?;
    if scope.covers(&spec.queue) { Ok(spec) } else { Err(Refusal::unknown("queue", spec.queue)) }
}

/// Registers an app, with `requests` if it is a submission. Its queue is chosen in the writer,
/// since the rules and the queues may change while the call waits. If another tenant has the id, or
/// gets it first, the writer refuses, because an app cannot change its queue.
async fn register(
    service: &Service,
    caller: &Caller,
    id: &Name,
    form: AppForm,
    requests: Option<BTreeMap<Name, RequestSpec>>,
) -> Reply<Json<AppView>> {
    service.check_is_leader()?;
    if &**id == WITHHELD {
        let why = format!("{id} stands for another tenant's app, and cannot be an id");
        return Err(Refusal::invalid("app", why).into());
    }
    let queue_field = if requests.is_some() { "app.queue" } else { "queue" };
    let scope = caller.scope.clone();
    let app = id.clone();
    let steps = Procedure::new(vec![id.clone()], move |tx, finished| {
        let spec = map_to_visible_queue(tx, &scope, &app, form.clone());
        let app = app.clone();
        let command = match requests.clone() {
            Some(requests) => {
                let spec = spec.map_err(|refusal| refusal.within("app"))?;
                Command::Submit { app, spec, requests }
            }
            None => Command::PutApp { app, spec: spec? },
        };
        tx.execute(command, finished)
    });
    let outcome = service.perform(&caller.actor, steps).await;
    if let Err(ServiceError::Refused(Refusal::Unknown { kind: "queue", id: queue })) = &outcome {
        require_queue(caller, queue_field, &Name::known(queue))?;
    }
    match outcome {
        Ok(cluster) => find(service, &cluster, id).await.map(Json),
        Err(ServiceError::Refused(Refusal::Conflict { .. }))
            if !is_visible(service, &caller.scope, id).await? =>
        {
            let why = format!(
                "{id} cannot be registered: the id is taken, or the cluster is at its limit of apps"
            );
            Err(Refusal::conflict("app", why).into())
        }
        Err(failure) => Err(failure.into()),
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AppFilter {
    /// List the finished apps in place of the unfinished ones.
    finished: Option<bool>,
    /// List the apps of a past moment: just after the event with this `seq`, or at this RFC 3339 time.
    #[param(value_type = Option<String>)]
    at: Option<At>,
}

/// List the apps
///
/// The unfinished apps, in the order in which they were registered. A client sees those under its
/// queues.
#[utoipa::path(get, path = "/v1/apps", tag = tag::STATE, params(AppFilter, Paging), responses(
    (status = 200, description = "A page of apps.", body = List<AppView>),
))]
pub async fn list_apps(
    State(service): ServiceState,
    Caller { scope, .. }: Caller,
    paging: Paging,
    Query(filter): Query<AppFilter>,
) -> Reply<Json<List<AppView>>> {
    let window = paging.window()?;
    if filter.finished == Some(true) {
        if filter.at.is_some() {
            return Err(Refusal::invalid("at", "cannot be used with finished=true").into());
        }
        let page = match scope.queues() {
            None => service.store.finished_apps(window).await?,
            Some(own) => service.store.finished_apps_under(own, window).await?,
        };
        return Ok(Json(page.map(AppView::from).into()));
    }
    let cluster = service.moment(filter.at).await?.cluster;
    let page = move || {
        let is_listed = |app: &App| app.finished.is_none() && scope.covers(&app.spec.queue);
        let unfinished =
            window.beyond(&cluster.index.apps).filter(|(_, app)| is_listed(&cluster.apps[**app]));
        window.page(unfinished).map(|&app| AppView::live(&cluster, app))
    };
    Ok(Json(service.compute(page).await?.into()))
}

/// Register an app and its requests in one call
///
/// For a new id, the same as a `PUT` of the app and of each request, except that all of them happen
/// or none. For a live id it changes nothing, and is refused unless the body is the app as it stands.
#[utoipa::path(post, path = "/v1/apps", tag = tag::SET_UP, request_body = Submission, responses(
    (status = 200, description = "The app.", body = AppView),
    (status = 409, description = "The id is that of a finished app, or of one that differs."),
))]
pub async fn submit_app(
    State(service): ServiceState,
    caller: Caller,
    JsonBody(submission): JsonBody<Submission>,
) -> Reply<Json<AppView>> {
    let id = submission.id.unwrap_or_else(|| Uuid::new_v4().into());
    register(&service, &caller, &id, submission.app, Some(submission.requests)).await
}

/// Register an app
///
/// An app lives in the leaf queue that it names or that the placement rules choose, and has a share
/// while it runs or waits for something. A second `PUT` may change `weight` and nothing else.
#[utoipa::path(put, path = "/v1/apps/{app}", tag = tag::SET_UP,
    params(("app" = String, Path)),
    request_body = AppForm,
    responses(
        (status = 200, description = "The app.", body = AppView),
        (status = 409, description = "The id is that of a finished app, or of one that differs."),
    ),
)]
pub async fn put_app(
    State(service): ServiceState,
    caller: Caller,
    Id(id): Id,
    JsonBody(form): JsonBody<AppForm>,
) -> Reply<Json<AppView>> {
    register(&service, &caller, &id, form, None).await
}

/// Read an app
///
/// Its usage against its share, its requests, and its live containers with any warning.
#[utoipa::path(get, path = "/v1/apps/{app}", tag = tag::STATE, params(("app" = String, Path), Rewind), responses(
    (status = 200, description = "The app, finished or not.", body = AppView),
    (status = 404, description = "No such app was ever registered."),
))]
pub async fn get_app(
    State(service): ServiceState,
    OwnApp(id): OwnApp,
    Query(rewind): Query<Rewind>,
) -> Reply<Json<AppView>> {
    find(&service, &service.moment(rewind.at).await?.cluster, &id).await.map(Json)
}

/// Finish an app
///
/// Its requests go, and its containers are ordered killed. That is no preemption.
#[utoipa::path(delete, path = "/v1/apps/{app}", tag = tag::END, params(("app" = String, Path)), responses(
    (status = 204, description = "The app has finished, or already had."),
    (status = 404, description = "No such app was ever registered."),
))]
pub async fn finish_app(
    State(service): ServiceState,
    caller: Caller,
    OwnApp(app): OwnApp,
) -> Reply<StatusCode> {
    service.execute(&caller.actor, Command::FinishApp { app }).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Ask why an app waits
///
/// Answers for the state as it is now, with the numbers and with what would change the answer.
#[utoipa::path(get, path = "/v1/apps/{app}/explain", tag = tag::SCHEDULE, params(("app" = String, Path), Rewind), responses(
    (status = 200, description = "Why each request waits.", body = Explanations),
    (status = 404, description = "No such app was ever registered."),
))]
pub async fn explain_app(
    State(service): ServiceState,
    OwnApp(id): OwnApp,
    Query(rewind): Query<Rewind>,
) -> Reply<Json<Explanations>> {
    let Moment { cluster, now, .. } = service.moment(rewind.at).await?;
    let requests = match cluster.app_key(&id) {
        Some(app) => service.compute(move || crate::explain::explain(&cluster, now, app)).await?,
        None => find(&service, &cluster, &id).await.map(|_| Vec::new())?,
    };
    Ok(Json(Explanations { requests }))
}
