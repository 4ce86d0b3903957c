//! Finding the token in a request, and asking for one when it is missing or unknown.

use axum::extract::Request;
use axum::http::{HeaderMap, Method, header};
use axum::response::{IntoResponse, Response};

use super::error::ApiError;
use super::extract::header_text;
use crate::api::ProblemCode;
use crate::server::auth::{Access, AuthError, Caller};

/// The cookie that holds the token of a user who has signed in to the console.
pub const COOKIE: &str = "evenhand_token";

/// The token of a request. The cookie counts only for `GET`, since a browser also sends it with a
/// request that another site has forged.
pub fn secret(request: &Request) -> Option<&str> {
    let headers = request.headers();
    bearer(headers).or_else(|| cookie(headers).filter(|_| request.method() == Method::GET))
}

fn cookie(headers: &HeaderMap) -> Option<&str> {
    // The header is read as bytes, since another program on this host may have set a cookie that is
    // not ASCII.
    let lines = headers.get_all(header::COOKIE).into_iter();
    let pairs = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    pairs
        .filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
        .find_map(|(name, value)| (name == COOKIE).then_some(value))
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = header_text(headers, header::AUTHORIZATION).split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

/// The 401 reply, with the `WWW-Authenticate` header of RFC 6750.
pub fn challenge(error: AuthError) -> Response {
    let (code, challenge) = match error {
        AuthError::NoToken => (ProblemCode::NoToken, r#"Bearer realm="evenhand""#),
        AuthError::UnknownToken => {
            (ProblemCode::UnknownToken, r#"Bearer realm="evenhand", error="invalid_token""#)
        }
    };
    let problem = ApiError::new(code, error);
    ([(header::WWW_AUTHENTICATE, challenge)], problem).into_response()
}

/// The token with which a caller was admitted. An event stream keeps it, to end when it is revoked.
#[derive(Clone)]
pub struct Credentials {
    pub(super) access: Access,
    pub(super) secret: String,
    pub(super) caller: Caller,
}

impl Credentials {
    /// Returns when the token is revoked, or what it may do is changed.
    pub async fn revoked(self) {
        match self.access {
            Access::Tokens(keyring) => keyring.revoked(&self.secret, &self.caller).await,
            Access::Loopback | Access::Guest | Access::Open => std::future::pending().await,
        }
    }
}
