//! The usage report, as JSON or CSV.

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use crate::api::{ProblemCode, UsageGroupBy, UsageReport};
use crate::audit::report;
use crate::server::auth::Caller;
use crate::server::http::error::{ApiError, Reply};
use crate::server::http::extract::parse_query;
use crate::server::http::reads::Reads;
use crate::server::routes::tag;
use crate::service::Service;
use crate::store::UsageFilter;

#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    #[default]
    Json,
    Csv,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Layout {
    /// The default is `user`.
    #[param(inline)]
    pub group_by: Option<UsageGroupBy>,
    /// The default is `json`.
    #[param(inline)]
    format: Option<Format>,
}

pub struct UsageQuery(pub UsageFilter, pub Layout);

impl<S: Sync> FromRequestParts<S> for UsageQuery {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let is_layout = |name: &str| ["group_by", "format"].contains(&name);
        let filter: UsageFilter = parse_query(parts, |name| !is_layout(name))?;
        Ok(Self(filter, parse_query(parts, is_layout)?))
    }
}

/// Report on usage
///
/// Resource-hours used and lost, jobs and their waits over a period, in all and by group. What still
/// runs counts up to now. A client's report covers its queues or, if its token is bound to a user,
/// that user's work in them.
#[utoipa::path(get, path = "/v1/reports/usage", tag = tag::AUDIT, params(UsageFilter, Layout), responses(
    (status = 200, description = "The report.", content(
        (UsageReport = "application/json"),
        (String = "text/csv"),
    )),
))]
pub async fn report_usage(
    reads: Reads,
    caller: Caller,
    UsageQuery(filter, Layout { group_by, format }): UsageQuery,
) -> Reply<Response> {
    let reply = reads.history(async move |service| {
        let usage = visible_usage(&service, &caller, filter, group_by.unwrap_or_default()).await?;
        let file = [
            (CONTENT_TYPE, "text/csv; charset=utf-8"),
            (CONTENT_DISPOSITION, r#"attachment; filename="usage.csv""#),
        ];
        Ok(match format.unwrap_or_default() {
            Format::Json => Json(usage).into_response(),
            Format::Csv => (file, report::usage_csv(&usage)).into_response(),
        })
    });
    reply.await
}

/// The report on as much of what matches as the caller may see.
pub async fn visible_usage(
    service: &Service,
    caller: &Caller,
    mut filter: UsageFilter,
    group_by: UsageGroupBy,
) -> Reply<UsageReport> {
    if let Some(own) = &caller.user {
        if let Some(other) = filter.user.filter(|user| user != own) {
            let why =
                format!("this token is bound to {own}, and may not read the usage of {other}");
            return Err(ApiError::of_field(ProblemCode::NotOwner, "user", why));
        }
        filter.user = Some(own.clone());
    }
    let now = service.now(&*service.cluster()?);
    Ok(report::usage(&service.store, &caller.scope, &filter, group_by, now).await??)
}
