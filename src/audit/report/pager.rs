//! Paging through the preemptions in which a reader is the victim or the claimant.

use crate::api::Scope;
use crate::cluster::Preemption;
use crate::cluster::config::full_name;
use crate::store::{Page, PreemptionFilter, Store, StoreError, Window};

const PAGE: usize = 500;

/// Reads one page. The records are not redacted, and must go through [`Scope::view`] before they
/// are shown.
pub async fn page(
    store: &Store,
    scope: &Scope,
    filter: &PreemptionFilter,
    window: Window,
) -> Result<Page<Preemption>, StoreError> {
    // A filter could otherwise confirm a guess at a withheld name.
    let mut queues = filter.queue.iter().chain(&filter.claimant_queue);
    if queues.any(|queue| scope.hides_queue(&full_name(queue))) {
        return Ok(Page { items: Vec::new(), next: None });
    }
    match scope.queues() {
        None => store.preemptions(filter, window).await,
        Some(own) => store.preemptions_under(own, filter, window).await,
    }
}

/// Reads one [`page`] after another, and holds no database connection in between.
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

    /// Returns `None` after the last page. There is always a first, which may be empty.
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
