//! Signing in and out.

use axum::Extension;
use axum::extract::Request;
use axum::http::{HeaderMap, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use serde::Deserialize;

use crate::api::ProblemCode;
use crate::server::auth::{Access, AuthError, Sessions};
use crate::server::console::layout::{HtmlPage, Section, SignedIn};
use crate::server::http::credentials::{self, COOKIE, Credentials, challenge};
use crate::server::http::cross_site::foreign_header;
use crate::server::http::error::{ApiError, Reply};
use crate::server::http::extract::{Body, header_text};
use crate::server::http::guard::{READERS, require};

/// Shows an unknown caller the sign-in form in place of the page, so that signing in leads back to
/// it.
pub async fn admit(credentials: Credentials, mut request: Request, next: Next) -> Reply<Response> {
    let caller = match credentials.identify().await? {
        Ok(caller) => caller,
        Err(error) => {
            let wanted = request.uri().path_and_query().map_or("/", |it| it.as_str());
            return Ok(form(error, wanted));
        }
    };
    let signed_in = caller.is_session.then(|| SignedIn(caller.clone()));
    let admitted = require(&caller, READERS, "the console");
    request.extensions_mut().insert(caller);
    let response = match admitted {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    Ok((signed_in.map(Extension), response).into_response())
}

#[derive(Deserialize)]
struct SignInForm {
    token: String,
    #[serde(default)]
    next: String,
}

pub async fn sign_in(
    Extension(access): Extension<Access>,
    Extension(sessions): Extension<Sessions>,
    headers: HeaderMap,
    body: Body,
) -> Reply<Response> {
    require_own_page(&headers)?;
    let SignInForm { token, next } = serde_urlencoded::from_bytes(&body.bytes)
        .map_err(|why| ApiError::of_field(ProblemCode::Malformed, "body", why))?;
    let redirect = Redirect::to(local_path(&next));
    let Access::Tokens(keyring) = access else { return Ok(redirect.into_response()) };
    let Some((caller, fingerprint)) = keyring.holder_and_fingerprint(token.trim()) else {
        return Ok(form(AuthError::UnknownToken, &next));
    };
    require(&caller, READERS, "the console")?;
    let secret = sessions.open(&fingerprint).await?;
    Ok(([(header::SET_COOKIE, cookie(&secret, &headers))], redirect).into_response())
}

pub async fn sign_out(
    Extension(sessions): Extension<Sessions>,
    headers: HeaderMap,
) -> Reply<impl IntoResponse> {
    require_own_page(&headers)?;
    if let Some(secret) = credentials::cookie(&headers) {
        sessions.close(secret).await?;
    }
    Ok(([(header::SET_COOKIE, cookie("", &headers) + "; Max-Age=0")], Redirect::to("/")))
}

fn require_own_page(headers: &HeaderMap) -> Reply<()> {
    let why = "a page from elsewhere may not sign anyone in or out, and a proxy must pass Host on unchanged";
    foreign_header(&Method::POST, headers)
        .map_or(Ok(()), |field| Err(ApiError::of_field(ProblemCode::CrossSite, field, why)))
}

/// The cookie is `Secure` if the form's origin is HTTPS, which is the only sign that a proxy has
/// terminated TLS.
fn cookie(secret: &str, headers: &HeaderMap) -> String {
    let is_secure = header_text(headers, header::ORIGIN).starts_with("https://");
    let secure = if is_secure { "; Secure" } else { "" };
    format!("{COOKIE}={secret}; Path=/; HttpOnly; SameSite=Strict{secure}")
}

/// Returns `path`, or `/` if a browser could take it for another site. This prevents an open
/// redirect.
fn local_path(path: &str) -> &str {
    let is_plain = path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && path.starts_with('/') && !path.starts_with("//") { path } else { "/" }
}

fn form(error: AuthError, next: &str) -> Response {
    let main = html! {
        form.alone method="post" action="/sign-in" {
            h1 { "Sign in" }
            p.quiet { "Use a token made by " code { "evenhand token" } "." }
            @match error {
                AuthError::NoToken => {},
                AuthError::UnknownToken => p.notice.bad role="alert" { "The token is not known. It may be mistyped or revoked." },
                AuthError::SessionEnded => p.notice role="alert" { "Your session has ended." },
            }
            input type="hidden" name="next" value=(local_path(next));
            label { "Token" input type="password" name="token" required autofocus; }
            button.primary { "Sign in" }
            // A strict cookie is not sent with a link that is followed from another site.
            p.quiet { "Signed in already? " a href=(local_path(next)) { "Continue" } }
        }
    };
    let page = HtmlPage { title: "Sign in".into(), section: Section::Other, main };
    (Extension(page), challenge(error)).into_response()
}
