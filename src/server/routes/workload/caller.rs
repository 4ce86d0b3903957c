//! Telling a caller who its token says that it is.

use axum::Json;

use crate::api::CallerView;
use crate::server::auth::Caller;
use crate::server::routes::tag;

/// Read who you are
///
/// The name, role, user and queues of the token that you sent.
#[utoipa::path(get, path = "/v1/caller", tag = tag::STATE, responses(
    (status = 200, description = "The caller.", body = CallerView),
))]
pub async fn get_caller(caller: Caller) -> Json<CallerView> {
    let Caller { actor, role, user, scope, .. } = caller;
    Json(CallerView { actor, role: role.to_string(), user, queues: scope.queues().map(Vec::from) })
}
