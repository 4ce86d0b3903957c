//! The `limit`, `cursor` and `order` parameters, which every list takes.

use std::cmp::Ordering;
use std::ops::Bound::{Excluded, Unbounded};

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use imbl::OrdMap;
use serde::Deserialize;
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::error::{ApiError, Reply};
use super::extract::{PAGING, parse_query};
use crate::api::List;
use crate::cluster::{Name, Refusal};
use crate::store::Window;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1_000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// How many items at most. A page of large items has fewer, so only `next` tells the last page.
    #[param(minimum = 1, maximum = 1_000)]
    limit: Option<usize>,
    /// The `next` of the page before.
    cursor: Option<String>,
    order: Option<Order>,
}

/// `asc`, the default, is oldest first.
#[derive(Deserialize, PartialEq, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Asc,
    Desc,
}

impl<S: Sync> FromRequestParts<S> for Paging {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let paging: Self = parse_query(parts, |name| PAGING.contains(&name))?;
        if !(1..=MAX_LIMIT).contains(&paging.limit()) {
            return Err(Refusal::invalid("limit", format!("must be from 1 to {MAX_LIMIT}")).into());
        }
        Ok(paging)
    }
}

impl Paging {
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT)
    }

    pub fn largest_by_default(self) -> Self {
        Self { limit: self.limit.or(Some(MAX_LIMIT)), ..self }
    }

    pub fn is_descending(&self) -> bool {
        self.order == Some(Order::Desc)
    }

    /// Refuses `limit` and `cursor`, which an export would otherwise seem to have honoured.
    pub fn require_whole(&self) -> Result<(), Refusal> {
        match self.limit.map(|_| "limit").or(self.cursor.as_ref().map(|_| "cursor")) {
            Some(field) => Err(Refusal::invalid(field, "an export has no pages")),
            None => Ok(()),
        }
    }

    /// The page that is asked for, of a list that is in the order of the log.
    pub fn window(&self) -> Reply<Window> {
        let cursor =
            self.cursor.as_deref().map(str::parse).transpose().map_err(|_| bad_cursor())?;
        Ok(Window { cursor, descending: self.is_descending(), limit: self.limit() })
    }

    /// Cuts the page that is asked for out of `named`, which must be sorted by name.
    pub fn by_name<'a, T>(
        &self,
        named: impl Iterator<Item = (&'a Name, T)>,
    ) -> Result<List<T>, Refusal> {
        // The cursor is the last name, in hexadecimal to be safe in a URL.
        let last = self.cursor.as_ref().map(hex::decode).transpose().map_err(|_| bad_cursor())?;
        let mut named: Vec<_> = named.collect();
        if self.is_descending() {
            named.reverse();
        }
        if let Some(last) = &last {
            let onward = if self.is_descending() { Ordering::Less } else { Ordering::Greater };
            named.retain(|(name, _)| name.as_bytes().cmp(last) == onward);
        }
        let limit = self.limit();
        let next = (named.len() > limit).then(|| hex::encode(named[limit - 1].0.as_bytes()));
        Ok(List { items: named.into_iter().take(limit).map(|(_, item)| item).collect(), next })
    }

    /// Cuts the page that is asked for out of a map, at a cost that does not grow with the map.
    pub fn by_two_names<'a, V, T>(
        &self,
        all: &'a OrdMap<(Name, Name), V>,
        view: impl Fn((&'a (Name, Name), &'a V)) -> T,
    ) -> Result<List<T>, Refusal> {
        // The cursor is the last key, as JSON in hexadecimal.
        let decode = |cursor| serde_json::from_slice(&hex::decode(cursor).ok()?).ok();
        let last: Option<(Name, Name)> =
            self.cursor.as_ref().map(|it| decode(it).ok_or_else(bad_cursor)).transpose()?;
        let last = last.map_or(Unbounded, Excluded);
        let limit = self.limit();
        let found: Vec<_> = if self.is_descending() {
            all.range((Unbounded, last)).rev().take(limit + 1).collect()
        } else {
            all.range((last, Unbounded)).take(limit + 1).collect()
        };
        let next =
            (found.len() > limit).then(|| hex::encode(json!(found[limit - 1].0).to_string()));
        Ok(List { items: found.into_iter().take(limit).map(view).collect(), next })
    }
}

fn bad_cursor() -> Refusal {
    Refusal::invalid("cursor", "is not the next of a page of this list")
}

/// The query of a route that has no filter. Taking it refuses any parameter but those of paging.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoFilter {}
