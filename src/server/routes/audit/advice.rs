use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::api::AdviceView;
use crate::cluster::{Event, Name, Seq, Time};
use crate::server::http::Shared;
use crate::server::http::extract::Query;
use crate::server::http::paging::{List, Paging};
use crate::server::http::problem::Reply;
use crate::server::openapi::tag;
use crate::store::{EventFilter, Page, Store, StoreError, Window};

#[derive(Default, Deserialize, IntoParams)]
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
    State(service): Shared,
    paging: Paging,
    Query(filter): Query<AdviceFilter>,
) -> Reply<Json<List<AdviceView>>> {
    Ok(Json(find(&service.store, filter, paging.window()?).await?.into()))
}

pub async fn find(
    store: &Store,
    AdviceFilter { app, from, to }: AdviceFilter,
    window: Window,
) -> Result<Page<AdviceView>, StoreError> {
    let kind = Some("preemption_advised".into());
    let filter = EventFilter { app, from, to, kind, ..EventFilter::default() };
    let Page { items, next } = store.events(&filter, Seq::MAX, window).await?;
    let views = items.iter().map(|entry| match entry.event()? {
        Event::PreemptionAdvised(advice) => {
            Ok(AdviceView { seq: entry.seq, at: entry.at(), advice: advice.worded() })
        }
        _ => Err(StoreError::damaged(entry.seq, "it is filed as advice")),
    });
    Ok(Page { items: views.collect::<Result<_, _>>()?, next })
}
