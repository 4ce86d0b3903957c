//! Questions about one preemption that are answered by rebuilding the state in which it was
//! decided.

use axum::Json;
use axum::response::Response;

use super::preemptions::find_preemption;
use crate::api::Verification;
use crate::audit::evidence;
use crate::audit::verify::verify_preemption;
use crate::explain::Alternatives;
use crate::server::auth::Caller;
use crate::server::http::error::Reply;
use crate::server::http::extract::Id;
use crate::server::http::reads::Reads;
use crate::server::routes::tag;

/// Ask why this victim and not another
///
/// The next-best choice with its cost, and how many nodes and containers each rule ruled out,
/// worked out from the state as it was at the claim.
#[utoipa::path(get, path = "/v1/preemptions/{preemption}/alternatives", tag = tag::AUDIT, params(("preemption" = String, Path, description = "Its id, or `latest`.")), responses(
    (status = 200, description = "The alternatives.", body = Alternatives),
    (status = 404, description = "No such preemption was decided."),
))]
pub async fn get_alternatives(
    reads: Reads,
    Caller { scope, .. }: Caller,
    Id(id): Id,
) -> Reply<Response> {
    let record = find_preemption(&reads.service, &scope, &id).await?;
    reads
        .history(async move |service| {
            Ok(Json(
                scope.view_alternatives(evidence::alternatives(&service.store, &record).await?),
            ))
        })
        .await
}

/// Verify a preemption
///
/// Replays the log up to its plan, has the independent checker judge that plan and search for
/// cheaper victims, and compares the record with the log. `evenhand verify --thorough` does the same
/// for the whole log.
#[utoipa::path(get, path = "/v1/preemptions/{preemption}/verification", tag = tag::AUDIT, params(("preemption" = String, Path, description = "Its id, or `latest`.")), responses(
    (status = 200, description = "The checks, whether or not they passed.", body = Verification),
    (status = 404, description = "No such preemption was decided."),
))]
pub async fn get_verification(
    reads: Reads,
    Caller { scope, .. }: Caller,
    Id(id): Id,
) -> Reply<Response> {
    let record = find_preemption(&reads.service, &scope, &id).await?;
    reads
        .history(async move |service| {
            Ok(Json(scope.view_verification(verify_preemption(&service.store, &record).await?)))
        })
        .await
}
