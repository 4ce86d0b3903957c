//! Sending a write from a standby to the leader.

use std::sync::Arc;

use axum::http::{HeaderValue, Uri, header};
use axum::response::Response;

/// Marks a reply with the leader's URL.
#[derive(Clone, Debug)]
pub struct Leader(pub Arc<str>);

/// Gives a marked reply its `Location`: the same path and query, at the leader.
pub fn to_leader(asked: &Uri, response: &mut Response) {
    if let (Some(Leader(leader)), Some(target)) =
        (response.extensions().get(), asked.path_and_query())
        && let Ok(location) = HeaderValue::try_from(format!("{leader}{target}"))
    {
        response.headers_mut().insert(header::LOCATION, location);
    }
}
