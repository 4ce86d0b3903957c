//! Reading paths, queries and bodies, so that each fails in the one error format.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use axum::extract::{
    DefaultBodyLimit, FromRequest, FromRequestParts, RawPathParams, Request, State,
};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use futures_util::TryStreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::form_urlencoded;
use utoipa::IntoParams;

use super::error::{ApiError, Reply};
use crate::api::{At, ProblemCode};
use crate::cluster::{Name, Refusal, Time, limits};
use crate::service::Service;
use crate::support::input::{self, BadInput};

const BODY_TIMEOUT: Duration = Duration::from_secs(10);

pub type ServiceState = State<Arc<Service>>;

/// In a path, this stands for the newest of something whose id the service makes.
pub const LATEST: &str = "latest";

/// The last id in a path.
pub struct Id(pub Name);

impl<S: Sync> FromRequestParts<S> for Id {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        path_id(parts, |_| true).await.map(Self)
    }
}

/// The last id in the path whose parameter is `wanted`.
pub(super) async fn path_id(parts: &mut Parts, wanted: fn(&str) -> bool) -> Reply<Name> {
    let params = RawPathParams::from_request_parts(parts, &()).await;
    let params = params.map_err(|why| ApiError::new(ProblemCode::Malformed, why))?;
    let found = params.iter().filter(|(field, _)| wanted(field)).last();
    let (field, text) = found.expect("the route has the id that its handler takes");
    Ok(text.parse().map_err(|why: String| Refusal::invalid(field, why))?)
}

/// The parameters that [`super::paging::Paging`] reads.
pub const PAGING: [&str; 3] = ["limit", "cursor", "order"];

/// The query string without its paging parameters. A parameter that `T` does not know is an error,
/// since a misspelt filter would otherwise match everything.
pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        parse_query(parts, |name| !PAGING.contains(&name)).map(Self)
    }
}

/// The whole query, of a route that has no pages.
pub struct Unpaged<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Unpaged<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        parse_query(parts, |_| true).map(Self)
    }
}

pub fn parse_query<T: DeserializeOwned>(parts: &Parts, wanted: impl Fn(&str) -> bool) -> Reply<T> {
    let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
    let mut query = form_urlencoded::Serializer::new(String::new());
    let query = query.extend_pairs(pairs.filter(|(name, _)| wanted(name))).finish();
    let fields = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
    let describe = |error: serde_path_to_error::Error<_>| match error.path().iter().len() {
        0 => BadInput::Field { field: "query".into(), why: error.to_string() },
        _ => BadInput::at(error.path(), format!("{}", error.inner())),
    };
    let parsed = serde_path_to_error::deserialize(fields).map_err(describe)?;
    if let Ok(Period { from, to }) = serde_urlencoded::from_str(&query)
        && from > to
    {
        return Err(Refusal::invalid("from", format!("{from} is after to, {to}")).into());
    }
    Ok(parsed)
}

/// Every query that has these two means the same by them.
#[derive(Deserialize)]
struct Period {
    from: Time,
    to: Time,
}

/// A parameter that is ignored could be a `dry_run` that the caller relies on.
pub fn refuse_query(uri: &Uri) -> Reply<()> {
    let first = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).next();
    let Some((name, _)) = first else { return Ok(()) };
    Err(Refusal::invalid(
        name.chars().take(limits::NAME_BYTES).collect::<String>(),
        "is no parameter of this route",
    )
    .into())
}

/// The query of a route that can answer for a past moment.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Rewind {
    /// Answer for a past moment: just after the event with this `seq`, or at this RFC 3339 time.
    #[param(value_type = Option<String>)]
    pub at: Option<At>,
}

/// A body of any type, within the limits of size and time.
pub struct Body {
    pub media_type: String,
    pub bytes: Bytes,
}

impl<S: Send + Sync> FromRequest<S> for Body {
    type Rejection = ApiError;

    async fn from_request(mut request: Request, state: &S) -> Reply<Self> {
        let too_large = || {
            let why = format!("is over the limit of {} bytes", limits::BODY_BYTES);
            ApiError::of_field(ProblemCode::BodyTooLarge, "body", why)
        };
        if request.body().size_hint().lower() > limits::BODY_BYTES as u64 {
            // The body is drained, or a client that sends all of it before reading would see a
            // connection reset in place of the reply.
            let discard = request.into_body().into_data_stream().try_for_each(|_| async { Ok(()) });
            tokio::spawn(tokio::time::timeout(BODY_TIMEOUT, discard));
            return Err(too_large());
        }
        let media_type = header_text(request.headers(), header::CONTENT_TYPE).split(';').next();
        let media_type = media_type.unwrap_or_default().trim().to_ascii_lowercase();
        DefaultBodyLimit::max(limits::BODY_BYTES).apply(&mut request);
        match tokio::time::timeout(BODY_TIMEOUT, Bytes::from_request(request, state)).await {
            Ok(Ok(bytes)) => Ok(Self { media_type, bytes }),
            Ok(Err(why)) if why.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(too_large()),
            Ok(Err(why)) => Err(ApiError::of_field(ProblemCode::Malformed, "body", why)),
            Err(_) => {
                let why = format!("did not arrive within {} s", BODY_TIMEOUT.as_secs());
                Err(ApiError::of_field(ProblemCode::SlowBody, "body", why))
            }
        }
    }
}

impl Body {
    pub fn json<T: DeserializeOwned>(&self) -> Reply<T> {
        if self.media_type != "application/json" && !self.bytes.is_empty() {
            let why = "must be application/json";
            return Err(ApiError::of_field(ProblemCode::WrongMediaType, "Content-Type", why));
        }
        Ok(input::json(&self.bytes)?)
    }
}

pub struct JsonBody<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Reply<Self> {
        Body::from_request(request, state).await?.json().map(Self)
    }
}

/// A header's value, which is empty if the header is missing or is not text.
pub fn header_text(headers: &HeaderMap, name: header::HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
