//! Which app or node a page is about, and at what moment.

use axum::extract::{FromRequestParts, MatchedPath};
use axum::http::request::Parts;
use serde::Deserialize;

use crate::api::At;
use crate::cluster::Name;
use crate::server::http::error::{ApiError, Reply};
use crate::server::http::extract::{Id, Query, Rewind};

/// The id is in the path or, on a route for the ids that cannot be in one, in the query.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lookup {
    pub id: Name,
    pub at: Option<At>,
}

impl<S: Sync> FromRequestParts<S> for Lookup {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Reply<Self> {
        let route = parts.extensions.get::<MatchedPath>();
        if !route.is_some_and(|route| route.as_str().ends_with('}')) {
            return Ok(Query::from_request_parts(parts, state).await?.0);
        }
        let Id(id) = Id::from_request_parts(parts, state).await?;
        let Query(Rewind { at }) = Query::from_request_parts(parts, state).await?;
        Ok(Self { id, at })
    }
}
