//! Walking through the preemptions that a reader is party to.

use crate::api::Scope;
use crate::cluster::Preemption;
use crate::store::{Page, PreemptionFilter, Store, StoreError, Window};

const PAGE: usize = 500;

/// The records are whole, and must go through the scope before they are shown.
pub async fn page(
    store: &Store,
    scope: &Scope,
    filter: &PreemptionFilter,
    window: Window,
) -> Result<Page<Preemption>, StoreError> {
    match scope.queues() {
        None => store.preemptions(filter, window).await,
        Some(own) => store.preemptions_under(own, filter, window).await,
    }
}

/// One [`page`] after another, with no connection held in between.
pub struct PreemptionPager {
    pub store: Store,
    pub scope: Scope,
    filter: PreemptionFilter,
    next_window: Option<Window>,
}

impl PreemptionPager {
    pub fn new(store: Store, scope: Scope, filter: PreemptionFilter, descending: bool) -> Self {
        Self {
            store,
            scope,
            filter,
            next_window: Some(Window { cursor: None, descending, limit: PAGE }),
        }
    }

    /// `None` after the last page. There is always a first, which may be empty.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Preemption>>, StoreError> {
        let Some(window) = self.next_window else { return Ok(None) };
        let Page { items, next } = page(&self.store, &self.scope, &self.filter, window).await?;
        self.next_window = next.map(|_| Window { cursor: next, ..window });
        Ok(Some(items))
    }

    pub fn view(&self, records: Vec<Preemption>) -> Vec<Preemption> {
        records.into_iter().filter_map(|record| self.scope.view(record)).collect()
    }
}
