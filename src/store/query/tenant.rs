//! Reading a tenant's history: what lies in its queues and below them. `root` is never one of them.

use std::collections::BTreeMap;

use super::audit::{PreemptionFilter, RECORDS};
use crate::cluster::config::{ROOT, full_name, is_within};
use crate::cluster::{Name, Preemption};
use crate::store::database::{Sql, Store};
use crate::store::error::StoreError;
use crate::store::page::{Page, Window};
use crate::store::tables::{CLAIMANT, VICTIM};

impl PreemptionFilter {
    /// Statements that together select what matches and has a party under `queues`.
    pub(super) fn select_under(
        &self,
        columns: &'static str,
        queues: &[Name],
        window: Window,
    ) -> Vec<(Sql, &'static str)> {
        let names_victim = self.app.is_some() || self.user.is_some() || self.container.is_some();
        let names_claimant = self.claimant_app.is_some();
        if !names_victim && !names_claimant {
            // One statement for each subtree and side, so that each is read in its index's order.
            let sides = queues.iter().flat_map(|top| {
                let victim = overlap(self.queue.as_deref(), top).map(Name::known);
                let claimant = overlap(self.claimant_queue.as_deref(), top).map(Name::known);
                [
                    victim.map(|it| Self { queue: Some(it), ..self.clone() }),
                    claimant.map(|it| Self { claimant_queue: Some(it), ..self.clone() }),
                ]
            });
            return sides.flatten().map(|filter| filter.select(columns, window)).collect();
        }
        // A name matches only on a side that the reader may see. Otherwise a filter could confirm a
        // guess at a withheld name.
        let (mut sql, order) = self.select(columns, window);
        for (side, is_named) in [(VICTIM, names_victim), (CLAIMANT, names_claimant)] {
            if is_named {
                sql =
                    sql.push(" AND EXISTS (SELECT 1 FROM preemption_queues t WHERE t.seq = p.seq");
                sql = sql.push(" AND t.side = ").bind(side);
                sql = sql.push(" AND t.queue IN ").bind_list(queues).push(")");
            }
        }
        vec![(sql, order)]
    }
}

/// The subtrees that are under the queue that is `asked` for, and under the reader's `own` queues if
/// it has any. `None` is the whole tree.
pub(super) fn subtrees(own: Option<&[Name]>, asked: Option<&Name>) -> Vec<Option<String>> {
    let asked = asked.map(|queue| full_name(queue)).filter(|queue| queue != ROOT);
    let Some(own) = own else { return vec![asked] };
    let overlaps = own.iter().filter_map(|top| overlap(asked.as_deref(), top));
    overlaps.map(|top| Some(top.into())).collect()
}

/// The subtree that is under both, if there is one.
fn overlap<'a>(asked: Option<&'a str>, top: &'a str) -> Option<&'a str> {
    match asked {
        Some(asked) if is_within(asked, top) => Some(asked),
        Some(asked) if !is_within(top, asked) => None,
        _ => Some(top),
    }
}

impl Store {
    pub async fn preemptions_under(
        &self,
        queues: &[Name],
        filter: &PreemptionFilter,
        window: Window,
    ) -> Result<Page<Preemption>, StoreError> {
        let mut found = BTreeMap::new();
        for (sql, order) in filter.select_under(RECORDS, queues, window) {
            found.extend(self.records(window.paginate(sql, order)).await?);
        }
        Ok(window.page_of_merged(found))
    }
}
