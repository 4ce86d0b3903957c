use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use crate::access::{Caller, Scope};
use crate::cluster::{Preemption, Refusal, Seq, Time};
use crate::http::Shared;
use crate::http::extract::{Id, Query};
use crate::http::openapi::tag;
use crate::http::paging::{List, Paging};
use crate::http::problem::Reply;
use crate::service::{Failure, Service};
use crate::store::{Entry, Page, PreemptionFilter, Window};

/// List the preemptions
///
/// One record for each victim, with the numbers that justified taking it and a sentence that says
/// why. All the filters given must match. A client sees those in which it is victim or claimant,
/// with the names of other tenants withheld.
#[utoipa::path(get, path = "/v1/preemptions", tag = tag::AUDIT, params(PreemptionFilter, Paging), responses(
    (status = 200, description = "A page of preemptions.", body = List<Preemption>),
))]
pub async fn list_preemptions(
    State(service): Shared,
    Caller { scope, .. }: Caller,
    paging: Paging,
    Query(filter): Query<PreemptionFilter>,
) -> Reply<Json<List<Preemption>>> {
    Ok(Json(visible_preemptions(&service, &scope, &filter, paging.window()?).await?.into()))
}

pub async fn visible_preemptions(
    service: &Service,
    scope: &Scope,
    filter: &PreemptionFilter,
    window: Window,
) -> Reply<Page<Preemption>> {
    let Page { items, next } = match scope.queues() {
        None => service.store.preemptions(filter, window).await?,
        Some(own) => service.store.preemptions_under(own, filter, window).await?,
    };
    let items = items.into_iter().filter_map(|record| scope.view(record)).collect();
    Ok(Page { items, next })
}

/// Read a preemption
///
/// Take an id from the list, from a `warn` or `kill` order, or from a container.
#[utoipa::path(get, path = "/v1/preemptions/{preemption}", tag = tag::AUDIT, params(("preemption" = Uuid, Path)), responses(
    (status = 200, description = "The preemption.", body = Preemption),
    (status = 404, description = "No such preemption was decided."),
))]
pub async fn get_preemption(
    State(service): Shared,
    caller: Caller,
    Id(id): Id,
) -> Reply<Json<Preemption>> {
    let record = find_preemption(&service, &caller.scope, &id).await?;
    Ok(Json(caller.scope.view(record).ok_or(Failure::Fault)?))
}

/// The whole record, if the caller is a party to it. It must go through the scope before it is shown.
pub async fn find_preemption(service: &Service, scope: &Scope, id: &str) -> Reply<Preemption> {
    let unknown = || Refusal::unknown("preemption", id);
    let record = service.store.preemption(id.parse().map_err(|_| unknown())?).await?;
    Ok(record.filter(|record| scope.is_party(record)).ok_or_else(unknown)?)
}

/// One entry of the log.
#[derive(Serialize, ToSchema)]
#[schema(as = Event)]
pub struct EventView {
    #[schema(value_type = u64)]
    seq: Seq,
    at: Time,
    /// Later releases may add types.
    r#type: String,
    /// The version of the format of `data`.
    version: u32,
    /// A token's name, `scheduler` or `anonymous`.
    actor: String,
    /// Byte for byte as it is stored and hashed.
    #[schema(value_type = Object)]
    data: Box<RawValue>,
    hash: String,
    prev_hash: String,
}

impl From<Entry> for EventView {
    fn from(entry: Entry) -> Self {
        let at = entry.at();
        let Entry { seq, kind, version, actor, data, hash, prev_hash, .. } = entry;
        // An auditor needs to see a damaged entry too, so what is not JSON is shown as a string.
        let data = serde_json::from_str(&data).or_else(|_| serde_json::value::to_raw_value(&data));
        Self {
            seq,
            at,
            r#type: kind,
            version,
            actor,
            data: data.unwrap_or_default(),
            hash,
            prev_hash,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EventFilter {
    /// Only the events after this `seq`.
    #[param(format = "uint64")]
    after: Option<u64>,
}

/// Read the log
///
/// Every change and decision, each chained to the one before by its hash.
#[utoipa::path(get, path = "/v1/events", tag = tag::AUDIT, params(EventFilter, Paging), responses(
    (status = 200, description = "A page of events.", body = List<EventView>),
))]
pub async fn list_events(
    State(service): Shared,
    paging: Paging,
    Query(filter): Query<EventFilter>,
) -> Reply<Json<List<EventView>>> {
    let page = service.store.entries(filter.after.unwrap_or(0), Seq::MAX, paging.window()?).await?;
    Ok(Json(page.map(EventView::from).into()))
}
