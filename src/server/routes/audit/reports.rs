//! Summaries and exports of the preemptions, and the history of one app.

use axum::Json;
use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::api::List;
use crate::audit::report::{self, Export, GroupBy, HistoryItem, PreemptionPager, Report};
use crate::cluster::{Cluster, Name, Refusal};
use crate::server::auth::Caller;
use crate::server::http::error::{ApiError, Reply};
use crate::server::http::extract::{Query, parse_query};
use crate::server::http::ownership::OwnApp;
use crate::server::http::paging::{NoFilter, Paging};
use crate::server::http::reads::Reads;
use crate::server::routes::tag;
use crate::service::{Place, Service, ServiceError};
use crate::store::{AppSpan, PreemptionFilter};

/// Read an app's story
///
/// What it asked for, why it waited, what was placed, who preempted it and whom it preempted, each
/// with a sentence. A finished app keeps its story. For a client, other tenants' names are withheld.
#[utoipa::path(get, path = "/v1/apps/{app}/history", tag = tag::AUDIT, params(("app" = String, Path), Paging), responses(
    (status = 200, description = "A page of the story.", body = List<HistoryItem>),
    (status = 404, description = "There is no such app."),
))]
pub async fn get_history(
    reads: Reads,
    Caller { scope, .. }: Caller,
    OwnApp(app): OwnApp,
    paging: Paging,
    _: Query<NoFilter>,
) -> Reply<Response> {
    let window = paging.window()?;
    let page = reads.search(async move |service| {
        let cluster = service.cluster()?;
        let span = span_of(&service, &cluster, app).await?;
        let page = report::history(&service.store, &scope, &span, cluster.seq, window).await?;
        Ok(Json(List::from(page)))
    });
    page.await
}

async fn span_of(service: &Service, cluster: &Cluster, app: Name) -> Reply<AppSpan> {
    let store = &service.store;
    let (queue, registered, finished_at) = match cluster.app_key(&app).map(|it| &cluster.apps[it]) {
        Some(live) => (live.spec.queue.clone(), live.seq, live.finished.map(|(at, _)| at)),
        None => {
            let past = store.finished_app(&app).await?;
            let past = past.ok_or_else(|| Refusal::unknown("app", &app))?;
            (past.spec.queue, past.seq, Some(past.finished_at))
        }
    };
    let ended = match finished_at {
        Some(at) => store.seq_at(at).await?,
        None => cluster.seq,
    };
    Ok(AppSpan { id: app, queue, registered, ended })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Grouping {
    #[param(inline)]
    group_by: Option<GroupBy>,
}

pub struct ReportQuery(PreemptionFilter, Grouping);

impl<S: Sync> FromRequestParts<S> for ReportQuery {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let filter = parse_query(parts, |name| name != "group_by")?;
        Ok(Self(filter, parse_query(parts, |name| name == "group_by")?))
    }
}

/// Report on preemptions
///
/// Counts, lost resource-seconds, time from claim to grant and kills whose claimant never started,
/// in all and by group, and the apps that were hit again and again. A client's report covers the
/// preemptions in which it is victim or claimant.
#[utoipa::path(get, path = "/v1/reports/preemptions", tag = tag::AUDIT, params(PreemptionFilter, Grouping), responses(
    (status = 200, description = "The report.", body = Report),
))]
pub async fn report_preemptions(
    reads: Reads,
    Caller { scope, .. }: Caller,
    ReportQuery(filter, Grouping { group_by }): ReportQuery,
) -> Reply<Response> {
    reads
        .history(async move |service| {
            let pager = PreemptionPager::new(service.store.clone(), scope, filter, false);
            Ok(Json(report::summarize(pager, group_by.unwrap_or_default()).await??))
        })
        .await
}

/// Streams every page as one file. A failure on the first page is an error reply. A later one
/// breaks the connection before the body has ended.
pub async fn download(reads: Reads, pager: PreemptionPager, export: Export) -> Reply<Response> {
    let place = reads.service.lanes.search.admit(&reads.reader)?;
    let (first, pager) = next_lines(place, pager, export).await?.ok_or(ServiceError::Fault)?;
    let opening = export.heading() + &first;
    let rest = stream::try_unfold(pager, move |pager| {
        let place = reads.service.lanes.search.admit_anyway(&reads.reader);
        // The read has its own task, so that a client which stops reading cannot keep its turn.
        let read = tokio::spawn(next_lines(place, pager, export));
        async { read.await.map_err(|_| ServiceError::Fault)? }
    });
    let rest = rest.inspect_err(|error| tracing::error!("an export broke off: {error}"));
    let (media_type, extension) = match export {
        Export::Csv => ("text/csv; charset=utf-8", "csv"),
        Export::Ndjson => ("application/x-ndjson", "ndjson"),
    };
    let disposition = format!(r#"attachment; filename="preemptions.{extension}""#);
    let headers = [(CONTENT_TYPE, media_type), (CONTENT_DISPOSITION, &disposition)];
    Ok((headers, Body::from_stream(stream::iter([Ok(opening)]).chain(rest))).into_response())
}

async fn next_lines(
    place: Place,
    mut pager: PreemptionPager,
    export: Export,
) -> Result<Option<(String, PreemptionPager)>, ServiceError> {
    let read = async move || {
        let page = pager.next_page().await?;
        Ok(page.map(|records| (export.lines(&pager.view(records)), pager)))
    };
    place.run(read).await?
}
