//! Protection from cross-site requests and DNS rebinding. Without tokens, any page in the
//! operator's browser could call the service as an admin, so requests that only such a page would
//! send are refused.

use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, Method, Request, header};

use super::error::{ApiError, Reply};
use super::extract::header_text;
use crate::api::ProblemCode;
use crate::server::auth::Access;
use crate::support::net::is_loopback;

pub fn refuse_other_sites<B>(access: &Access, request: &Request<B>) -> Reply<()> {
    if matches!(access, Access::Loopback | Access::Guest) {
        check_host(request.headers())?;
    }
    if !matches!(access, Access::Tokens(_)) {
        check_origin(request.method(), request.headers())?;
    }
    Ok(())
}

/// In DNS rebinding, a page has its own name resolve to 127.0.0.1, and so passes the check of
/// origin.
fn check_host(headers: &HeaderMap) -> Reply<()> {
    let host = header_text(headers, header::HOST).parse::<Authority>();
    // A browser always sends `Host`, but a load balancer's probe may not.
    if !headers.contains_key(header::HOST) || host.is_ok_and(|it| is_loopback(it.host())) {
        return Ok(());
    }
    let why = "must be localhost or a loopback address, unless the service is started with \
               --tokens or --no-auth";
    Err(ApiError::of_field(ProblemCode::CrossSite, "Host", why))
}

fn check_origin(method: &Method, headers: &HeaderMap) -> Reply<()> {
    let why = "a page from elsewhere may not call a service that has no tokens";
    foreign_header(method, headers)
        .map_or(Ok(()), |field| Err(ApiError::of_field(ProblemCode::CrossSite, field, why)))
}

/// The header that shows a request to come from somebody else's page, if one does.
pub fn foreign_header(method: &Method, headers: &HeaderMap) -> Option<&'static str> {
    let text = |name| header_text(headers, HeaderName::from_static(name));
    // The scheme is not compared, since a proxy may have terminated TLS.
    let is_own = |(_, authority): (_, &str)| authority.eq_ignore_ascii_case(text("host"));
    let follows_link = method == Method::GET
        && (text("sec-fetch-mode"), text("sec-fetch-dest")) == ("navigate", "document");
    match text("sec-fetch-site") {
        _ if headers.contains_key(header::ORIGIN)
            && !text("origin").split_once("://").is_some_and(is_own) =>
        {
            Some("Origin")
        }
        // Another port of the same host is "same-site", and is somebody else's page.
        "cross-site" | "same-site" if !follows_link => Some("Sec-Fetch-Site"),
        _ => None,
    }
}
