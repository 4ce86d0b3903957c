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
    /// The ended containers that have `part` in their id, and may be under the `own` queues.
    pub async fn ended_containers_with(
        &self,
        own: Option<&[Name]>,
        part: &Name,
        window: Window,
    ) -> Result<Page<EndedContainer>, StoreError> {
        self.latest_with("ended_containers", "id", own, part, window).await
    }

    /// The preemptions that may have `part` in their id, or in that of their plan or claim, and may
    /// have a party under the `own` queues.
    pub async fn preemptions_with(
        &self,
        own: Option<&[Name]>,
        part: &Name,
        window: Window,
    ) -> Result<Page<Preemption>, StoreError> {
        self.latest_with("preemptions", IDS_OF_A_RECORD, own, part, window).await
    }

    async fn latest_with<T: DeserializeOwned>(
        &self,
        table: &'static str,
        text: &'static str,
        own: Option<&[Name]>,
        part: &Name,
        window: Window,
    ) -> Result<Page<T>, StoreError> {
        let sql = Sql::new("SELECT seq, record FROM ").push(table);
        let sql = sql.push(" WHERE seq > coalesce((SELECT seq FROM ").push(table);
        let sql = sql.push(" ORDER BY seq DESC LIMIT 1 OFFSET ").bind(ROWS_SEARCHED).push("), 0)");
        let mut sql = contains(sql.push(" AND "), text, part);
        // The caller checks each record anyway. This spares it decoding those of other tenants.
        if let Some(own) = own {
            let or_under = |sql: Sql, top| contains(sql.push(" OR "), "record", &queue_field(top));
            sql = own.iter().fold(sql.push(" AND (FALSE"), or_under).push(")");
        }
        Ok(window.page(self.records(window.paginate(sql, "seq")).await?))
    }
}

/// Adds the test that `text` has `part` in it. LIKE has wildcards, and ignores case in SQLite only.
pub(super) fn contains(sql: Sql, text: &'static str, part: &str) -> Sql {
    sql.push("replace(").push(text).push(", ").bind(part).push(", '') <> ").push(text)
}

/// How the field of a record begins that names this queue, or one below it.
fn queue_field(top: &Name) -> String {
    let mut field = format!(r#""queue":{}"#, serde_json::json!(top));
    field.pop();
    field
}
