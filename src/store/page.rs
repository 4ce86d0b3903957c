//! Paging by position in the log, which stays right while the log grows.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use super::database::Sql;
use crate::cluster::Seq;

/// A page of items that can be large ends with the one that takes it past this size.
const PAGE_BYTES: usize = 4 << 20;
/// Where a first read does not fill a page, the next ones take this many items.
const LATER_BATCHES: usize = 1_000;

/// Which page is wanted.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// The last item of the page before.
    pub cursor: Option<Seq>,
    pub descending: bool,
    pub limit: usize,
}

pub struct Page<T> {
    pub items: Vec<T>,
    /// The cursor of the next page, if there is one.
    pub next: Option<Seq>,
}

impl Window {
    /// The oldest `limit` items.
    pub const fn first(limit: usize) -> Self {
        Self { cursor: None, descending: false, limit }
    }

    pub const LATEST: Self = Self::last(1);

    /// The newest `limit` items.
    pub const fn last(limit: usize) -> Self {
        Self { cursor: None, descending: true, limit }
    }

    /// Adds the cursor, the order and the limit to a statement that ends in a `WHERE` clause. It
    /// asks for one extra row, to tell whether there is another page.
    pub(super) fn paginate(&self, mut sql: Sql, column: &'static str) -> Sql {
        let (beyond, order) = if self.descending { (" < ", " DESC") } else { (" > ", "") };
        if let Some(cursor) = self.cursor {
            sql = sql.push(" AND ").push(column).push(beyond).bind(cursor);
        }
        sql.push(" ORDER BY ").push(column).push(order).push(" LIMIT ").bind(self.limit as u64 + 1)
    }

    /// Makes a page of `items`, which must be in this window's order and begin after its cursor.
    pub fn page<T>(&self, items: impl IntoIterator<Item = (Seq, T)>) -> Page<T> {
        let mut items = items.into_iter();
        let (seqs, page): (Vec<_>, Vec<_>) = items.by_ref().take(self.limit).unzip();
        Page { items: page, next: items.next().and(seqs.last().copied()) }
    }

    /// Does what [`Self::page`] does, and ends the page early if its items are large.
    pub fn page_by_size<T>(
        &self,
        items: impl IntoIterator<Item = (Seq, T)>,
        bytes: impl Fn(&T) -> usize,
    ) -> Page<T> {
        let mut items = items.into_iter();
        let taken = take_within(items.by_ref().take(self.limit), PAGE_BYTES, |it| bytes(&it.1));
        Self { limit: taken.len(), ..*self }.page(taken.into_iter().chain(items))
    }

    /// Makes a page of the items that `keep` gives a `seq`, reading on until it is full.
    pub async fn page_of_kept<T, E>(
        &self,
        read: impl AsyncFn(Self) -> Result<Page<T>, E>,
        keep: impl Fn(&T) -> Option<Seq>,
    ) -> Result<Page<T>, E> {
        let (mut kept, mut batch) = (Vec::new(), Self { limit: self.limit + 1, ..*self });
        loop {
            let Page { items, next } = read(batch).await?;
            kept.extend(items.into_iter().filter_map(|item| Some((keep(&item)?, item))));
            if next.is_none() || kept.len() > self.limit {
                return Ok(self.page(kept));
            }
            batch = Self { cursor: next, limit: LATER_BATCHES, ..batch };
        }
    }

    /// Makes a page of what several statements found, each of them for this window.
    pub fn page_of_merged<T>(&self, found: BTreeMap<Seq, T>) -> Page<T> {
        if self.descending { self.page(found.into_iter().rev()) } else { self.page(found) }
    }

    /// Whether an item comes after the cursor, in this window's order.
    pub fn is_beyond(&self, seq: Seq) -> bool {
        self.cursor.is_none_or(|cursor| if self.descending { seq < cursor } else { seq > cursor })
    }

    /// The items of an in-memory map that come after the cursor, in this window's order.
    pub fn beyond<'a, T>(
        &self,
        all: &'a imbl::OrdMap<Seq, T>,
    ) -> Box<dyn Iterator<Item = (Seq, &'a T)> + 'a> {
        let cursor = self.cursor.map_or(Unbounded, Excluded);
        let entry = |(seq, item): (&Seq, &'a T)| (*seq, item);
        if self.descending {
            Box::new(all.range((Unbounded, cursor)).rev().map(entry))
        } else {
            Box::new(all.range((cursor, Unbounded)).map(entry))
        }
    }

    pub fn of<'a, T>(&self, all: &'a imbl::OrdMap<Seq, T>) -> Page<&'a T> {
        self.page(self.beyond(all))
    }
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next: self.next }
    }
}

/// Takes items up to and including the one that brings their size past `budget`.
pub fn take_within<T>(
    mut items: impl Iterator<Item = T>,
    budget: usize,
    bytes: impl Fn(&T) -> usize,
) -> Vec<T> {
    let (mut taken, mut size) = (Vec::new(), 0);
    while size <= budget
        && let Some(item) = items.next()
    {
        size += bytes(&item);
        taken.push(item);
    }
    taken
}
