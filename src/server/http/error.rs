//! Every error reply, as RFC 9457 describes it.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::redirect::Leader;
use crate::cluster::Refusal;
use crate::service::Failure;
use crate::store::StoreError;
use crate::support::input::BadInput;

pub const MEDIA_TYPE: &str = "application/problem+json";

/// Why a call failed. A call refused with a 4xx has changed nothing.
#[derive(Debug, Serialize, ToSchema)]
pub struct Problem {
    r#type: &'static str,
    title: &'static str,
    status: u16,
    /// What is wrong, beginning with the field if there is one.
    detail: String,
    /// The field or parameter at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    #[serde(skip)]
    leader: Option<Leader>,
}

/// Marks a reply with what is wrong, for the console to show as a page.
#[derive(Clone)]
pub struct Detail(pub String);

pub type Reply<T> = Result<T, Problem>;

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        let title = status.canonical_reason().unwrap_or("Error");
        Self {
            r#type: "about:blank",
            title,
            status: status.as_u16(),
            detail: detail.to_string(),
            field: None,
            leader: None,
        }
    }

    pub fn of_field(status: StatusCode, field: &str, why: impl std::fmt::Display) -> Self {
        Self { field: Some(field.into()), ..Self::new(status, format!("{field}: {why}")) }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let leader = self.leader.clone().map(axum::Extension);
        let detail = axum::Extension(Detail(self.detail.clone()));
        let mut response =
            (status, leader, detail, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(self))
                .into_response();
        if status == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(1));
        }
        response
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match &refusal {
            Refusal::Invalid { field, why } => {
                Self::of_field(StatusCode::UNPROCESSABLE_ENTITY, field, why)
            }
            Refusal::Conflict { field, why } => Self::of_field(StatusCode::CONFLICT, field, why),
            Refusal::Unknown { .. } => Self::new(StatusCode::NOT_FOUND, refusal),
            Refusal::Outdated { .. } => {
                Self::of_field(StatusCode::PRECONDITION_FAILED, "If-Match", refusal)
            }
        }
    }
}

impl From<BadInput> for Problem {
    fn from(bad: BadInput) -> Self {
        match bad {
            BadInput::Syntax(why) => Self::new(StatusCode::BAD_REQUEST, why),
            BadInput::Field { field, why } => Refusal::Invalid { field, why }.into(),
        }
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(refusal) => refusal.into(),
            Failure::Store(error) => error.into(),
            Failure::Mirror => Self::new(StatusCode::FORBIDDEN, failure),
            Failure::Fault => Self::new(StatusCode::INTERNAL_SERVER_ERROR, failure),
            Failure::Elsewhere(ref leader) => Self {
                leader: Some(Leader(leader.clone())),
                ..Self::new(StatusCode::TEMPORARY_REDIRECT, &failure)
            },
            Failure::Overloaded
            | Failure::NotReady
            | Failure::Leaderless
            | Failure::Uncommitted => Self::new(StatusCode::SERVICE_UNAVAILABLE, failure),
        }
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        tracing::error!("a read failed: {error}");
        match error {
            StoreError::Database(_) => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "the database cannot be read now")
            }
            _ => Self::new(StatusCode::INTERNAL_SERVER_ERROR, error),
        }
    }
}
