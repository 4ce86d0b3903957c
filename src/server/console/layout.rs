//! What every page has around it. A handler returns an [`HtmlPage`] or an error, and [`present`]
//! makes a document of either.

use axum::Extension;
use axum::body::Body;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use super::links;
use super::parts::bars;
use crate::server::auth::Caller;
use crate::server::http::error::Detail;

const HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_TYPE, "text/html; charset=utf-8"),
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; \
         base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Queues,
    Nodes,
    Jobs,
    Preemptions,
    Usage,
    Other,
}

#[derive(Clone)]
pub struct HtmlPage {
    pub title: String,
    pub section: Section,
    pub main: Markup,
}

impl IntoResponse for HtmlPage {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

/// A response extension that names the caller who is signed in.
#[derive(Clone)]
pub struct SignedIn(pub Caller);

/// Renders the page or the error that a response carries. Any other response passes unchanged.
pub fn present(mut response: Response) -> Response {
    let status = response.status();
    let extensions = response.extensions_mut();
    let page =
        extensions.remove().or_else(|| extensions.remove().map(|detail| error(status, detail)));
    let Some(page) = page else { return response };
    *response.body_mut() = Body::from(document(&page, extensions.get()).into_string());
    response.headers_mut().remove(header::CONTENT_LENGTH);
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn error(status: StatusCode, Detail(detail): Detail) -> HtmlPage {
    let title = status.canonical_reason().unwrap_or("Error");
    let main = html! {
        .alone {
            p.eyebrow { "Error " (status.as_u16()) }
            h1 { (title) }
            p { (detail) }
            p { a href="/" { "Back to the queues" } }
        }
    };
    HtmlPage { title: title.into(), section: Section::Other, main }
}

fn document(page: &HtmlPage, signed_in: Option<&SignedIn>) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (page.title) " · Evenhand" }
                link rel="stylesheet" href=(links::STYLE);
                link rel="icon" href=(links::ICON);
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                (masthead(page.section, signed_in))
                main #main tabindex="-1" { (page.main) }
                footer { "Times are in UTC." }
                (bars::patterns())
            }
        }
    }
}

fn masthead(current: Section, signed_in: Option<&SignedIn>) -> Markup {
    let mark = |section| (section == current).then_some("page");
    html! {
        header.masthead {
            a.brand href="/" { img src=(links::ICON) alt="" width="22" height="22"; "Evenhand" }
            nav aria-label="Sections" {
                a href="/" aria-current=[mark(Section::Queues)] { "Queues" }
                a href="/nodes" aria-current=[mark(Section::Nodes)] { "Nodes" }
                a href="/jobs" aria-current=[mark(Section::Jobs)] { "Jobs" }
                a href="/preemptions" aria-current=[mark(Section::Preemptions)] { "Preemptions" }
                a href="/usage" aria-current=[mark(Section::Usage)] { "Usage" }
                a href="/docs/" { "API" }
            }
            form role="search" action="/search" {
                input type="search" name="q" required aria-label="An id, or a part of one" placeholder="Search for any id";
            }
            @if let Some(SignedIn(caller)) = signed_in {
                form.inline method="post" action="/sign-out" {
                    span.quiet { (caller.actor) " · " (caller.role) }
                    button { "Sign out" }
                }
            }
        }
    }
}
