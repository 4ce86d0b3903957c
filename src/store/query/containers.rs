//! Looking up many containers in the audit tables at once.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;

use crate::cluster::{EndedContainer, Name, Preemption};
use crate::store::database::{Sql, Store};
use crate::store::error::StoreError;

impl Store {
    /// Every ended container that had one of these ids, oldest first.
    pub async fn ended_among(
        &self,
        ids: BTreeSet<&Name>,
    ) -> Result<Vec<EndedContainer>, StoreError> {
        self.among(Sql::new("SELECT seq, record FROM ended_containers WHERE id IN "), ids).await
    }

    /// The container that was placed last, of the ended ones whose id begins with `prefix`.
    pub async fn last_ended_with_prefix(
        &self,
        prefix: &str,
    ) -> Result<Option<EndedContainer>, StoreError> {
        let sql = Sql::new("SELECT seq, record FROM ended_containers WHERE id >= ").bind(prefix);
        let sql = sql.push(" AND id < ").bind(&*format!("{prefix}{}", char::MAX));
        // The sum keeps the database from walking the whole table in the order of `seq`.
        Ok(self.records_only(sql.push(" ORDER BY seq + 0 DESC LIMIT 1")).await?.pop())
    }

    /// Every preemption of an app's containers with these ids, oldest first.
    pub async fn preemptions_among(
        &self,
        app: &Name,
        containers: BTreeSet<&Name>,
    ) -> Result<Vec<Preemption>, StoreError> {
        let sql = Sql::new("SELECT seq, record FROM preemptions WHERE app || '' = ").bind(app);
        self.among(sql.push(" AND container IN "), containers).await
    }

    async fn among<T: DeserializeOwned>(
        &self,
        sql: Sql,
        ids: BTreeSet<&Name>,
    ) -> Result<Vec<T>, StoreError> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut rows = self.records(sql.bind_list(ids)).await?;
        rows.sort_by_key(|(seq, _)| *seq);
        Ok(rows.into_iter().map(|(_, record)| record).collect())
    }
}
