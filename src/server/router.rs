//! Putting the API, the console and Swagger UI behind one address.

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderMap, Method, Uri, header};
use axum::response::{IntoResponse, Response};
use tokio_util::sync::CancellationToken;
use utoipa_swagger_ui::SwaggerUi;

use super::auth::{Access, Sessions};
use super::http::error::ApiError;
use super::http::extract;
use super::http::middleware::Middleware;
use super::http::streams::StreamLimiter;
use super::routes::ServiceKind;
use super::{console, openapi, routes};
use crate::api::ProblemCode;
use crate::service::Service;

/// Builds all that the listener serves. Event streams, which never end by themselves, end at
/// `stop`.
pub fn build(service: Arc<Service>, access: Access, stop: CancellationToken) -> Middleware {
    let kind = ServiceKind {
        has_manual_clock: service.is_manual(),
        is_mirror: service.mirror_status().is_some(),
    };
    let (routes, _) = routes::all(kind).into_parts();
    // Swagger UI's default validator is a service on the internet, so it is turned off.
    let offline =
        utoipa_swagger_ui::Config::default().validator_url("none").try_it_out_enabled(true);
    let sessions = Sessions(service.store.clone());
    let router: Router = routes
        .merge(console::router(service.clone()))
        .with_state(service)
        .merge(
            SwaggerUi::new("/docs").url("/openapi.json", openapi::document(kind)).config(offline),
        )
        .fallback(no_route)
        .method_not_allowed_fallback(no_method);
    Middleware::new(router, access, sessions, StreamLimiter::until(stop))
}

async fn no_route(uri: Uri, headers: HeaderMap) -> Response {
    let why = format!("there is no route {}; /docs lists them", uri.path());
    let problem = ApiError::new(ProblemCode::NoRoute, why).into_response();
    let wants_page = extract::header_text(&headers, header::ACCEPT).contains("text/html");
    if wants_page && !uri.path().starts_with("/v1/") { console::present(problem) } else { problem }
}

async fn no_method(method: Method, uri: Uri) -> ApiError {
    ApiError::new(ProblemCode::WrongMethod, format!("{} does not take {method}", uri.path()))
}
