//! Paging through a list in both directions. The page before is read from the same cursor as the
//! page after, in the other order.

use axum::extract::FromRequestParts;
use axum::http::Uri;
use axum::http::request::Parts;
use maud::{Markup, html};

use super::links;
use crate::cluster::Seq;
use crate::server::http::error::{ApiError, Reply};
use crate::server::http::paging::Paging;
use crate::store::{Page, Window};

/// The pager of a list that begins with its oldest item.
pub type OldestFirst = Pager<false>;
pub type NewestFirst = Pager<true>;

pub struct Pager<const DESCENDING: bool> {
    uri: Uri,
    /// What to read for the page that is asked for.
    pub window: Window,
}

impl<S: Sync, const DESCENDING: bool> FromRequestParts<S> for Pager<DESCENDING> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Reply<Self> {
        let mut window = Paging::from_request_parts(parts, state).await?.window()?;
        if window.cursor.is_none() || links::fields(&parts.uri).all(|(name, _)| name != "order") {
            window.descending = DESCENDING;
        }
        Ok(Self { uri: parts.uri.clone(), window })
    }
}

impl<const DESCENDING: bool> Pager<DESCENDING> {
    /// Puts what was read for the window in the list's order, and makes the links to the other pages.
    pub fn arrange<T>(&self, page: Page<T>, seq: impl Fn(&T) -> Seq) -> (Vec<T>, Markup) {
        let Page { mut items, next } = page;
        let (mut has_previous, mut has_next) = (self.window.cursor.is_some(), next.is_some());
        if self.window.descending != DESCENDING {
            items.reverse();
            (has_previous, has_next) = (has_next, has_previous);
        }
        let (back, [first_label, previous_label, next_label]) = if DESCENDING {
            ("asc", ["Newest", "Newer", "Older"])
        } else {
            ("desc", ["First", "Previous", "Next"])
        };
        let cursor = |item| ("cursor", seq(item).to_string());
        let links = html! {
            nav.inline.pager aria-label="Pages" {
                @if has_previous || (items.is_empty() && self.window.cursor.is_some()) {
                    a.button href=(self.link([])) { (first_label) }
                }
                @if let Some(first) = items.first().filter(|_| has_previous) {
                    a.button rel="prev" href=(self.link([cursor(first), ("order", back.into())])) { (previous_label) }
                }
                @if let Some(last) = items.last().filter(|_| has_next) {
                    a.button rel="next" href=(self.link([cursor(last)])) { (next_label) }
                }
            }
        };
        (items, links)
    }

    fn link<const N: usize>(&self, position: [(&str, String); N]) -> String {
        let others =
            links::fields(&self.uri).filter(|(name, _)| name != "cursor" && name != "order");
        let position = position.map(|(name, value)| (name.to_owned(), value));
        links::with_query(self.uri.path(), others.chain(position))
    }
}
