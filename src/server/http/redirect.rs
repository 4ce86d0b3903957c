//! Sending a write from a standby to the leader.

use std::sync::Arc;

use axum::http::{HeaderValue, Uri, header};
use axum::response::Response;

/// A response extension that carries the leader's URL.
#[derive(Clone, Debug)]
pub struct Leader(pub Arc<str>);

/// If the reply names a [`Leader`], sets its `Location` to the same path and query at that leader.
pub fn to_leader(asked: &Uri, response: &mut Response) {
    if let (Some(Leader(leader)), Some(target)) =
        (response.extensions().get(), asked.path_and_query())
        && let Ok(location) = HeaderValue::try_from(format!("{leader}{target}"))
    {
        response.headers_mut().insert(header::LOCATION, location);
    }
}
