//! Making, listing and withdrawing an app's requests for containers.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;

use super::apps::read_live;
use crate::api::{List, RequestView};
use crate::cluster::command::Command;
use crate::cluster::{AppKey, RequestSpec};
use crate::server::auth::Caller;
use crate::server::http::error::Reply;
use crate::server::http::extract::{Id, JsonBody, Query, Rewind, ServiceState};
use crate::server::http::ownership::{OwnApp, RunnableApp, require_may_name};
use crate::server::http::paging::Paging;
use crate::server::http::reads::Reads;
use crate::server::routes::tag;
use crate::service::Moment;

/// Ask for containers
///
/// `count` is the total ever wanted under this id, so repeating the call asks for nothing more. A
/// second `PUT` may change `count` and `priority`, and `min_count` while the app's gang is pending.
#[utoipa::path(put, path = "/v1/apps/{app}/requests/{request}", tag = tag::SCHEDULE,
    params(("app" = String, Path), ("request" = String, Path)),
    request_body = RequestSpec,
    responses(
        (status = 200, description = "The request.", body = RequestView),
        (status = 204, description = "The change left the app with nothing to do, and it finished."),
        (status = 404, description = "No such app was ever registered."),
        (status = 409, description = "The app has finished, or the request differs from the first in what cannot change."),
    ),
)]
pub async fn put_request(
    State(service): ServiceState,
    caller: Caller,
    RunnableApp(app): RunnableApp,
    Id(request): Id,
    JsonBody(spec): JsonBody<RequestSpec>,
) -> Reply<Result<Json<RequestView>, StatusCode>> {
    require_may_name(&caller, &spec)?;
    let command = Command::PutRequest { app: app.clone(), request: request.clone(), spec };
    let cluster = service.execute(&caller.actor, command).await?;
    let request = cluster.request_key(&app, &request).ok_or(StatusCode::NO_CONTENT);
    Ok(request.map(|request| Json((&cluster.requests[request]).into())))
}

/// List an app's requests
///
/// All of them, oldest first. The app itself has only the first. A finished app has none.
#[utoipa::path(get, path = "/v1/apps/{app}/requests", tag = tag::STATE, params(("app" = String, Path), Rewind, Paging), responses(
    (status = 200, description = "A page of requests.", body = List<RequestView>),
    (status = 404, description = "No such app was ever registered."),
))]
pub async fn list_requests(
    reads: Reads,
    caller: Caller,
    OwnApp(id): OwnApp,
    paging: Paging,
    Query(rewind): Query<Rewind>,
) -> Reply<Response> {
    let window = paging.window()?;
    let page = move |Moment { cluster, .. }, app: AppKey| {
        let mut requests = RequestView::oldest_first(&cluster, app);
        requests.retain(|request| window.is_beyond(request.seq));
        if window.descending {
            requests.reverse();
        }
        let is_own = caller.acts_for(cluster.apps[app].spec.user.as_ref());
        let view = |request| RequestView::from(request).with_payload_if(is_own);
        List::by_size(window, requests.into_iter().map(|it| (it.seq, view(it))))
    };
    read_live(&reads, id, rewind.at, page).await
}

/// Withdraw a request
///
/// Nothing of it is pending any more, until the next `PUT`. Its containers keep running, and stay
/// counted against its `count`.
#[utoipa::path(delete, path = "/v1/apps/{app}/requests/{request}", tag = tag::END,
    params(("app" = String, Path), ("request" = String, Path)),
    responses(
        (status = 204, description = "The request is withdrawn, or already was."),
        (status = 404, description = "There is no such app or request."),
    ),
)]
pub async fn withdraw_request(
    State(service): ServiceState,
    caller: Caller,
    OwnApp(app): OwnApp,
    Id(request): Id,
) -> Reply<StatusCode> {
    service.execute(&caller.actor, Command::WithdrawRequest { app, request }).await?;
    Ok(StatusCode::NO_CONTENT)
}
