//! The shape of every reply that is a page of a list.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::store::Page;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct List<T> {
    pub items: Vec<T>,
    /// The `cursor` for the next page, or null on the last.
    #[schema(required = true)]
    pub next: Option<String>,
}

impl<T> From<Page<T>> for List<T> {
    fn from(page: Page<T>) -> Self {
        Self { items: page.items, next: page.next.map(|seq| seq.to_string()) }
    }
}
