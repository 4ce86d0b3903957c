//! Sending a write from a standby to the leader.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::{HeaderValue, header};
use axum::middleware::Next;
use axum::response::Response;

/// Marks a reply with the leader's URL.
#[derive(Clone, Debug)]
pub struct Leader(pub Arc<str>);

/// Gives a marked reply its `Location`: the same path and query, at the leader.
pub async fn to_leader(request: Request, next: Next) -> Response {
    let target = request.uri().path_and_query().cloned();
    let mut response = next.run(request).await;
    if let (Some(Leader(leader)), Some(target)) = (response.extensions().get(), target)
        && let Ok(location) = HeaderValue::try_from(format!("{leader}{target}"))
    {
        response.headers_mut().insert(header::LOCATION, location);
    }
    response
}
