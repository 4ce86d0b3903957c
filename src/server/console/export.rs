//! A page as one file, for someone who cannot reach the service.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::layout::HtmlPage;
use super::parts::bars;
use crate::support::STYLE;
use crate::support::clock::system_time;

/// The policy is in the file, so that it holds wherever the file is opened.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; form-action 'none'";
/// A link to another page becomes plain text, or is hidden if it says only where it led.
const UNLINKED: &str = "a:not([href]) { color: inherit; text-decoration: none; } \
                        :is(.title, .inline) > a:not([href]) { display: none; }";

/// Makes a download of the page that a response carries. An error passes unchanged.
pub async fn download(mut response: Response) -> Response {
    let Some(page) = response.extensions_mut().remove::<HtmlPage>() else { return response };
    let headers = [
        (header::CONTENT_TYPE, "text/html; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"preemption.html\""),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (headers, document(&page).into_string()).into_response()
}

fn document(page: &HtmlPage) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (page.title) " · Evenhand" }
                style { (PreEscaped(STYLE)) (PreEscaped(UNLINKED)) }
            }
            body {
                main { (without_outside_links(&page.main)) }
                footer { "Exported from Evenhand at " (system_time()) ". Times are in UTC." }
                (bars::patterns())
            }
        }
    }
}

/// Drops each `href` that leads out of the page. Maud escapes every quotation mark in text and in
/// values, so only an attribute can match.
fn without_outside_links(markup: &Markup) -> Markup {
    const HREF: &str = " href=\"";
    let mut pieces = markup.0.split(HREF);
    let mut kept = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('"') {
            Some((target, rest)) if !target.starts_with('#') => kept += rest,
            _ => kept.extend([HREF, piece]),
        }
    }
    PreEscaped(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_links_within_the_page_stay_and_text_is_left_alone() {
        let text = r#"<a href="/x">"#;
        let linked = html! { a.b href="/apps/a" title=(text) { (text) } a href="#here" { "here" } };
        let unlinked = html! { a.b title=(text) { (text) } a href="#here" { "here" } };
        assert_eq!(without_outside_links(&linked).0, unlinked.0);
    }
}
