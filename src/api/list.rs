//! The shape of every reply that is a page of a list.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::size::json_bytes;
use crate::cluster::Seq;
use crate::store::{Page, Window};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct List<T> {
    pub items: Vec<T>,
    /// The `cursor` for the next page, or null on the last.
    #[schema(required = true)]
    pub next: Option<String>,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self { items: Vec::new(), next: None }
    }
}

impl<T: Serialize> List<T> {
    /// A page that ends early if its items are large. `items` must begin after the window's cursor.
    pub fn by_size(window: Window, items: impl IntoIterator<Item = (Seq, T)>) -> Self {
        window.page_by_size(items, json_bytes).into()
    }
}

impl<T> From<Page<T>> for List<T> {
    fn from(page: Page<T>) -> Self {
        Self { items: page.items, next: page.next.map(|seq| seq.to_string()) }
    }
}
