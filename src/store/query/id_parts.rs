//! Finding ended containers and preemptions by a part of an id.

use serde::de::DeserializeOwned;

use crate::cluster::{EndedContainer, Name, Preemption};
use crate::store::database::{Sql, Store};
use crate::store::error::StoreError;
use crate::store::page::{Page, Window};

/// No index finds a part of an id, so only this many of a table's latest rows are searched.
pub const ROWS_SEARCHED: u64 = 50_000;
/// A preemption's record begins with its own id, and those of its plan and its claim.
const IDS_OF_A_RECORD: &str = "substr(record, 1, 136)";

impl Store {
    pub async fn ended_containers_with(
        &self,
        part: &Name,
        window: Window,
    ) -> Result<Page<EndedContainer>, StoreError> {
        self.latest_with("ended_containers", "id", part, window).await
    }

    /// The preemptions that may have `part` in their id, or in that of their plan or claim.
    pub async fn preemptions_with(
        &self,
        part: &Name,
        window: Window,
    ) -> Result<Page<Preemption>, StoreError> {
        self.latest_with("preemptions", IDS_OF_A_RECORD, part, window).await
    }

    async fn latest_with<T: DeserializeOwned>(
        &self,
        table: &'static str,
        text: &'static str,
        part: &Name,
        window: Window,
    ) -> Result<Page<T>, StoreError> {
        let sql = Sql::new("SELECT seq, record FROM ").push(table);
        let sql = sql.push(" WHERE seq > coalesce((SELECT seq FROM ").push(table);
        let sql = sql.push(" ORDER BY seq DESC LIMIT 1 OFFSET ").bind(ROWS_SEARCHED).push("), 0)");
        // LIKE has wildcards, and ignores case in SQLite only.
        let sql = sql.push(" AND replace(").push(text).push(", ").bind(part).push(", '') <> ");
        Ok(window.page(self.records(window.paginate(sql.push(text), "seq")).await?))
    }
}
