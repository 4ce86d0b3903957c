//! Listing what would have been preempted under `observe_only`.

use axum::Json;
use axum::response::Response;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::api::{AdviceView, List};
use crate::audit::report;
use crate::cluster::{Name, Time};
use crate::server::http::error::Reply;
use crate::server::http::extract::Query;
use crate::server::http::paging::Paging;
use crate::server::http::reads::Reads;
use crate::server::routes::tag;
use crate::store::EventFilter;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AdviceFilter {
    /// The app that the room would have been taken for.
    app: Option<Name>,
    /// At this time or later.
    from: Option<Time>,
    /// Before this time.
    to: Option<Time>,
}

/// List what would have been preempted
///
/// With `preemption.observe_only`, each claim that was not made, with its victims and a sentence.
/// A request is advised on once for as long as it stays blocked.
#[utoipa::path(get, path = "/v1/advice", tag = tag::AUDIT, params(AdviceFilter, Paging), responses(
    (status = 200, description = "A page of advice.", body = List<AdviceView>),
))]
pub async fn list_advice(
    reads: Reads,
    paging: Paging,
    Query(AdviceFilter { app, from, to }): Query<AdviceFilter>,
) -> Reply<Response> {
    let filter = EventFilter { app, from, to, ..EventFilter::default() };
    let window = paging.window()?;
    reads
        .search(async move |service| {
            Ok(Json(List::from(report::advice(&service.store, filter, window).await?)))
        })
        .await
}
