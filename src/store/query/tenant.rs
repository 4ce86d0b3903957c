//! Reading a tenant's history: what lies in its queues and below them. `root` is never one of them.

use std::collections::BTreeMap;

use super::audit::PreemptionFilter;
use crate::cluster::config::is_within;
use crate::cluster::{FinishedApp, Name, Preemption};
use crate::store::database::{Sql, Store};
use crate::store::error::StoreError;
use crate::store::page::{Page, Window};
use crate::store::tables::{CLAIMANT, VICTIM};

impl PreemptionFilter {
    /// Statements that together select what matches and has a party under `queues`.
    fn select_under(&self, queues: &[Name], window: Window) -> Vec<(Sql, &'static str)> {
        let names_victim = self.app.is_some() || self.user.is_some() || self.container.is_some();
        let names_claimant = self.claimant_app.is_some();
        if !names_victim && !names_claimant {
            // One statement for each subtree and side, so that each is read in its index's order.
            let sides = queues.iter().flat_map(|top| {
                let victim = overlap(self.queue.as_ref(), top);
                let claimant = overlap(self.claimant_queue.as_ref(), top);
                [
                    victim.map(|it| Self { queue: Some(it), ..self.clone() }),
                    claimant.map(|it| Self { claimant_queue: Some(it), ..self.clone() }),
                ]
            });
            return sides.flatten().map(|filter| filter.select(window)).collect();
        }
        // A name matches only on a side that the reader may see. Otherwise a filter could confirm a
        // guess at a withheld name.
        let (mut sql, order) = self.select(window);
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

/// The subtree that is under both, if there is one.
fn overlap(asked: Option<&Name>, top: &Name) -> Option<Name> {
    match asked {
        Some(asked) if is_within(asked, top) => Some(asked.clone()),
        Some(asked) if !is_within(top, asked) => None,
        _ => Some(top.clone()),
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
        for (sql, order) in filter.select_under(queues, window) {
            found.extend(self.records(window.paginate(sql, order)).await?);
        }
        Ok(if window.descending {
            window.page(found.into_iter().rev())
        } else {
            window.page(found)
        })
    }

    pub async fn finished_apps_under(
        &self,
        queues: &[Name],
        window: Window,
    ) -> Result<Page<FinishedApp>, StoreError> {
        let mut sql = Sql::new("SELECT seq, record FROM finished_apps WHERE (FALSE");
        for queue in queues {
            sql = sql.push(" OR queue = ").bind(queue);
            // Names are compared as bytes and `/` follows `.`, so this range holds exactly the
            // queues below. SQLite's LIKE would ignore case.
            sql = sql.push(" OR (queue > ").bind(format!("{queue}."));
            sql = sql.push(" AND queue < ").bind(format!("{queue}/")).push(")");
        }
        Ok(window.page(self.records(window.paginate(sql.push(")"), "seq")).await?))
    }
}
