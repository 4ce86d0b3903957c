//! Listing and searching the apps.

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::Response;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::api::{AppState, AppView, At, List};
use crate::cluster::{App, Refusal};
use crate::server::auth::Caller;
use crate::server::http::error::{ApiError, Reply};
use crate::server::http::extract::{PAGING, parse_query};
use crate::server::http::paging::Paging;
use crate::server::http::reads::Reads;
use crate::server::routes::tag;
use crate::service::Moment;
use crate::store::AppFilter;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Stage {
    /// List the finished apps in place of the unfinished ones.
    finished: Option<bool>,
    /// List the apps in this state, which may be `finished`.
    state: Option<AppState>,
    /// List the apps of a past moment: just after the event with this `seq`, or at this RFC 3339 time.
    #[param(value_type = Option<String>)]
    at: Option<At>,
}

pub struct AppQuery(AppFilter, Stage);

impl<S: Sync> FromRequestParts<S> for AppQuery {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let is_stage = |name: &str| ["finished", "state", "at"].contains(&name);
        let filter: AppFilter = parse_query(parts, |it| !is_stage(it) && !PAGING.contains(&it))?;
        Ok(Self(filter, parse_query(parts, is_stage)?))
    }
}

impl AppQuery {
    /// Whether it asks for finished apps. The parameters that bear on that must agree.
    fn is_for_finished(&self) -> Result<bool, Refusal> {
        let Self(filter, Stage { finished, state, at }) = self;
        let votes = [
            ("finished", *finished),
            ("state", state.map(|state| state == AppState::Finished)),
            ("result", filter.result.map(|_| true)),
            ("at", at.as_ref().map(|_| false)),
        ];
        let voter = |vote| votes.iter().find(|it| it.1 == Some(vote)).map(|(name, _)| *name);
        match (voter(true), voter(false)) {
            (Some(one), Some(other)) => {
                let why = format!("is for unfinished apps, and {one} asks for finished ones");
                Err(Refusal::invalid(other, why))
            }
            (finished, _) => Ok(finished.is_some()),
        }
    }
}

/// List the apps
///
/// The unfinished apps, or else the finished ones, in the order in which they were registered. All
/// the filters given must match. A client sees the apps under its queues. Large apps are cut as when
/// one is read.
#[utoipa::path(get, path = "/v1/apps", tag = tag::STATE, params(Stage, AppFilter, Paging), responses(
    (status = 200, description = "A page of apps.", body = List<AppView>),
))]
pub async fn list_apps(
    reads: Reads,
    caller: Caller,
    paging: Paging,
    query: AppQuery,
) -> Reply<Response> {
    let window = paging.window()?;
    let is_for_finished = query.is_for_finished()?;
    let AppQuery(filter, Stage { state, at, .. }) = query;
    if is_for_finished {
        let page = reads.search(async move |service| {
            let page = service.store.past_apps(caller.scope.queues(), &filter, window).await?;
            Ok(Json(List::from(page.map(AppView::from))))
        });
        return page.await;
    }
    let page = reads.state(at, async move |_, Moment { cluster, .. }| {
        let is_listed = |app: &App| {
            app.finished.is_none()
                && caller.scope.covers(&app.spec.queue)
                && state.is_none_or(|state| AppState::of(app) == state)
                && filter.matches(app)
        };
        let apps = window.beyond(&cluster.index.apps);
        let listed = apps.filter(|(_, app)| is_listed(&cluster.apps[**app]));
        let views = listed.map(|(seq, &app)| (seq, caller.view_app(AppView::live(&cluster, app))));
        Ok(Json(List::by_size(window, views)))
    });
    page.await
}
