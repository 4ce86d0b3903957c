//! Listing, exporting and reading the records of preemptions.

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::response::Response;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::reports::download;
use crate::api::{List, Scope};
use crate::audit::report::{self, Export, PreemptionPager};
use crate::cluster::{Preemption, Refusal};
use crate::server::auth::Caller;
use crate::server::http::error::{ApiError, Reply};
use crate::server::http::extract::{Id, LATEST, PAGING, ServiceState, parse_query};
use crate::server::http::paging::Paging;
use crate::server::http::reads::Reads;
use crate::server::routes::tag;
use crate::service::{Service, ServiceError};
use crate::store::{Page, PreemptionFilter, Window};

/// `json`, the default, is a page. The others are the whole result, and take no `limit` or `cursor`.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    Json,
    Csv,
    Ndjson,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Formatting {
    #[param(inline)]
    format: Option<Format>,
}

pub struct ListQuery(PreemptionFilter, Formatting);

impl<S: Sync> FromRequestParts<S> for ListQuery {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let filter = parse_query(parts, |name| name != "format" && !PAGING.contains(&name))?;
        Ok(Self(filter, parse_query(parts, |name| name == "format")?))
    }
}

/// List the preemptions
///
/// One record for each victim, with the numbers that justified taking it and a sentence that says
/// why. All the filters given must match. A client sees those in which it is victim or claimant,
/// with the names of other tenants withheld.
#[utoipa::path(get, path = "/v1/preemptions", tag = tag::AUDIT, params(PreemptionFilter, Formatting, Paging), responses(
    (status = 200, description = "A page of preemptions, or all of them as a file.", content(
        (List<Preemption> = "application/json"),
        (String = "application/x-ndjson"),
        (String = "text/csv"),
    )),
))]
pub async fn list_preemptions(
    reads: Reads,
    Caller { scope, .. }: Caller,
    paging: Paging,
    ListQuery(filter, Formatting { format }): ListQuery,
) -> Reply<Response> {
    let export = match format {
        Some(Format::Csv) => Export::Csv,
        Some(Format::Ndjson) => Export::Ndjson,
        Some(Format::Json) | None => {
            let window = paging.window()?;
            let page = reads.search(async move |service| {
                Ok(Json(List::from(visible_preemptions(&service, &scope, &filter, window).await?)))
            });
            return page.await;
        }
    };
    paging.require_whole()?;
    let store = reads.service.store.clone();
    download(reads, PreemptionPager::new(store, scope, filter, paging.is_descending()), export)
        .await
}

pub async fn visible_preemptions(
    service: &Service,
    scope: &Scope,
    filter: &PreemptionFilter,
    window: Window,
) -> Reply<Page<Preemption>> {
    let Page { items, next } = report::page(&service.store, scope, filter, window).await?;
    Ok(Page { items: items.into_iter().filter_map(|record| scope.view(record)).collect(), next })
}

/// Read a preemption
///
/// Take an id from the list, from a `warn` or `kill` order, or from a container.
#[utoipa::path(get, path = "/v1/preemptions/{preemption}", tag = tag::AUDIT, params(("preemption" = String, Path, description = "Its id, or `latest`.")), responses(
    (status = 200, description = "The preemption.", body = Preemption),
    (status = 404, description = "No such preemption was decided."),
))]
pub async fn get_preemption(
    State(service): ServiceState,
    caller: Caller,
    Id(id): Id,
) -> Reply<Json<Preemption>> {
    let record = find_preemption(&service, &caller.scope, &id).await?;
    Ok(Json(caller.scope.view(record).ok_or(ServiceError::Fault)?))
}

/// Finds a record to which the caller is a party. It is not redacted, so it must go through
/// [`Scope::view`] before it is shown.
pub async fn find_preemption(service: &Service, scope: &Scope, id: &str) -> Reply<Preemption> {
    let unknown = || Refusal::unknown("preemption", id);
    let record = if id == LATEST {
        report::page(&service.store, scope, &Default::default(), Window::LATEST).await?.items.pop()
    } else {
        service.store.preemption(id.parse().map_err(|_| unknown())?).await?
    };
    Ok(record.filter(|record| scope.is_party(record)).ok_or_else(unknown)?)
}
