//! Turning each kind of error into a status and an RFC 9457 body.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::redirect::Leader;
use crate::api::{ProblemCode, ProblemDetails};
use crate::cluster::{ConflictKind, Refusal};
use crate::service::ServiceError;
use crate::store::StoreError;
use crate::support::input::BadInput;

pub const MEDIA_TYPE: &str = "application/problem+json";

/// A failed call, on its way to becoming a reply.
#[derive(Debug)]
pub struct ApiError {
    body: ProblemDetails,
    /// Where a standby redirects the call.
    leader: Option<Leader>,
}

/// A response extension that carries the error's text, so that the console can show it as a page.
#[derive(Clone)]
pub struct Detail(pub String);

pub type Reply<T> = Result<T, ApiError>;

pub fn problem_details(code: ProblemCode, detail: impl ToString) -> ProblemDetails {
    let status = StatusCode::from_u16(code.status()).expect("each code has a real status");
    ProblemDetails {
        r#type: "about:blank".into(),
        title: status.canonical_reason().unwrap_or("Error").into(),
        status: status.as_u16(),
        code,
        detail: detail.to_string(),
        field: None,
    }
}

impl ApiError {
    pub fn new(code: ProblemCode, detail: impl ToString) -> Self {
        Self { body: problem_details(code, detail), leader: None }
    }

    pub fn of_field(code: ProblemCode, field: &str, why: impl std::fmt::Display) -> Self {
        let mut error = Self::new(code, format!("{field}: {why}"));
        error.body.field = Some(field.into());
        error
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self { body, leader } = self;
        let status = StatusCode::from_u16(body.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let leader = leader.map(axum::Extension);
        let detail = axum::Extension(Detail(body.detail.clone()));
        let mut response =
            (status, leader, detail, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(body))
                .into_response();
        if status == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(1));
        }
        response
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        match &refusal {
            Refusal::Invalid { field, why } => Self::of_field(ProblemCode::Invalid, field, why),
            Refusal::Conflict { kind, field, why } => Self::of_field((*kind).into(), field, why),
            Refusal::Forbidden { field, why } => Self::of_field(ProblemCode::NotOwner, field, why),
            Refusal::Unknown { .. } => Self::new(ProblemCode::UnknownId, refusal),
            Refusal::Outdated { .. } => Self::of_field(ProblemCode::Outdated, "If-Match", refusal),
        }
    }
}

impl From<ConflictKind> for ProblemCode {
    fn from(kind: ConflictKind) -> Self {
        match kind {
            ConflictKind::Differs => Self::Differs,
            ConflictKind::IdTaken => Self::IdTaken,
            ConflictKind::AppFinished => Self::AppFinished,
            ConflictKind::LimitReached => Self::LimitReached,
            ConflictKind::LeafInUse => Self::LeafInUse,
            ConflictKind::NodeNameInUse => Self::NodeNameInUse,
            ConflictKind::Overtaken => Self::Overtaken,
        }
    }
}

impl From<BadInput> for ApiError {
    fn from(bad: BadInput) -> Self {
        match bad {
            BadInput::Syntax(why) => Self::new(ProblemCode::Malformed, why),
            BadInput::Field { field, why } => Refusal::Invalid { field, why }.into(),
        }
    }
}

impl From<ServiceError> for ApiError {
    fn from(failure: ServiceError) -> Self {
        match failure {
            ServiceError::Refused(refusal) => refusal.into(),
            ServiceError::Store(error) => error.into(),
            ServiceError::Mirror => Self::new(ProblemCode::ReadOnlyMirror, failure),
            ServiceError::Fault => Self::new(ProblemCode::Fault, failure),
            ServiceError::Elsewhere(ref leader) => Self {
                leader: Some(Leader(leader.clone())),
                ..Self::new(ProblemCode::Standby, &failure)
            },
            ServiceError::Overloaded | ServiceError::TooManyReads(_) => {
                Self::new(ProblemCode::Overloaded, failure)
            }
            ServiceError::NotReady => Self::new(ProblemCode::NotReady, failure),
            ServiceError::Leaderless => Self::new(ProblemCode::NoLeader, failure),
            ServiceError::Uncommitted => Self::new(ProblemCode::Uncommitted, failure),
        }
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        tracing::error!("a read failed: {error}");
        match error {
            StoreError::Database(_) => {
                Self::new(ProblemCode::DatabaseUnavailable, "the database cannot be read now")
            }
            _ => Self::new(ProblemCode::Fault, error),
        }
    }
}
