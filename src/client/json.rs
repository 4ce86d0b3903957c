//! What the calls share: sending and reading JSON, and following a list from page to page.

use reqwest::{Method, RequestBuilder};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::Result;
use super::transport::Client;
use crate::api::List;

/// The service gives at most this many items in one page.
pub const PAGE: u64 = 1_000;

impl Client {
    pub(super) fn get(&self, path: &[&str]) -> Result<RequestBuilder> {
        self.request(Method::GET, path)
    }

    pub(super) async fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: &impl Serialize,
    ) -> Result<T> {
        self.read(self.request(Method::POST, path)?.json(body)).await
    }

    pub(super) async fn read<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        self.send(request).await?.json()
    }

    pub(super) async fn find<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>> {
        match self.read(self.get(path)?).await {
            Err(error) if error.is_unknown_id() => Ok(None),
            found => found.map(Some),
        }
    }

    /// Reads page after page from `cursor`, until the list ends or has given `most` items.
    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        request: impl Fn() -> Result<RequestBuilder>,
        mut cursor: Option<String>,
        most: usize,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while items.len() < most {
            let limit = PAGE.min((most - items.len()) as u64);
            let request = request()?.query(&[("limit", limit)]).query(&[("cursor", cursor)]);
            let page: List<T> = self.read(request).await?;
            items.extend(page.items);
            cursor = page.next;
            if cursor.is_none() {
                break;
            }
        }
        Ok(items)
    }

    /// The last `count` items of a list, oldest first.
    pub(super) async fn latest<T: DeserializeOwned>(
        &self,
        request: impl Fn() -> Result<RequestBuilder>,
        count: usize,
    ) -> Result<Vec<T>> {
        let backwards = || Ok(request()?.query(&[("order", "desc")]));
        let mut items = self.list(backwards, None, count).await?;
        items.reverse();
        Ok(items)
    }
}
