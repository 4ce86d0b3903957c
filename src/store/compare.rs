//! Comparing the audit tables with what the log says they hold.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{FromRow, Row};

use super::database::{Sql, Store, Value};
use super::error::StoreError;
use super::tables::{self, AuditTable, BACKFILL_MIGRATION};
use crate::cluster::{AuditRow, Seq};

const ROWS_PER_PAGE: u64 = 2_000;

/// Identifies a row. The order is by `seq`, so that the earliest fault in the log comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct RowId {
    seq: Seq,
    table: &'static AuditTable,
    key: u64,
}

/// Reduces a row to a digest, since years of history do not fit in memory whole.
fn digest(table: &'static AuditTable, row: &[Value]) -> (RowId, u128) {
    let hash = |values: &[Value]| {
        let mut hasher = Sha256::new();
        for value in values {
            match value {
                Value::Integer(Some(integer)) => hasher.update(format!("i{integer};")),
                Value::Text(Some(text)) => hasher.update(format!("t{}:{text}", text.len())),
                Value::Integer(None) | Value::Text(None) => hasher.update("n"),
            }
        }
        u128::from_le_bytes(*hasher.finalize().first_chunk().expect("the hash has 32 bytes"))
    };
    let key = &row[..table.key_columns];
    let seq = table.key().split(", ").zip(key).find_map(|column| match column {
        ("seq", Value::Integer(seq)) => seq.map(i64::unsigned_abs),
        _ => None,
    });
    (RowId { seq: seq.unwrap_or(0), table, key: hash(key) as u64 }, hash(row))
}

fn digests(audit_row: &AuditRow) -> impl Iterator<Item = (RowId, u128)> {
    let rows = tables::rows([audit_row]).into_iter();
    rows.flat_map(|(table, rows)| rows.into_values().map(move |row| digest(table, &row)))
}

/// The digests of the rows that replaying the log produces.
#[derive(Default)]
pub struct ExpectedRows(BTreeMap<RowId, u128>);

impl ExpectedRows {
    pub fn add(&mut self, audit_row: &AuditRow) {
        self.0.extend(digests(audit_row));
    }
}

/// The stored rows that differ from the expected ones.
pub struct Discrepancies {
    /// How many rows were compared.
    pub rows: u64,
    /// The digest of each faulty row, unless it is missing, and what is wrong with it.
    found: BTreeMap<RowId, (Option<u128>, &'static str)>,
}

impl Discrepancies {
    /// Accepts a row that a running service wrote while the tables were being read, now that a
    /// later event has accounted for it.
    pub fn accept_later_row(&mut self, later: &AuditRow) {
        for (id, digest) in digests(later) {
            if self.found.get(&id).is_some_and(|(found, _)| *found == Some(digest)) {
                self.found.remove(&id);
            }
        }
    }

    pub fn first(&self) -> Option<(Seq, String)> {
        let (RowId { seq, table, .. }, (_, fault)) = self.found.first_key_value()?;
        Some((*seq, format!("its row in the audit table {} {fault}", table.name)))
    }
}

struct AnyRow(Vec<Value>);

macro_rules! from_row {
    ($($row:ty),*) => {$(
        impl FromRow<'_, $row> for AnyRow {
            fn from_row(row: &$row) -> sqlx::Result<Self> {
                let value = |column| {
                    let integer = row.try_get(column).map(Value::Integer);
                    integer.or_else(|_| row.try_get(column).map(Value::Text))
                };
                (0..row.len()).map(value).collect::<Result<_, _>>().map(Self)
            }
        }
    )*};
}

from_row!(SqliteRow, PgRow);

impl Store {
    /// `expected` are the rows of the log up to the event `end`.
    pub async fn compare(
        &self,
        ExpectedRows(mut expected): ExpectedRows,
        end: Seq,
    ) -> Result<Discrepancies, StoreError> {
        let mut discrepancies = Discrepancies { rows: 0, found: BTreeMap::new() };
        let complete = self.complete_tables(end).await?;
        expected.retain(|id, _| complete.contains(&id.table));
        for table in complete {
            let mut page = self.rows_after(table, None).await?;
            while let Some(AnyRow(last)) = page.last() {
                for (id, found) in page.iter().map(|AnyRow(row)| digest(table, row)) {
                    discrepancies.rows += 1;
                    let fault = match expected.remove(&id) {
                        Some(digest) if digest == found => continue,
                        Some(_) => "is not what the log says",
                        None => "does not follow from the log, which may have been cut",
                    };
                    discrepancies.found.insert(id, (Some(found), fault));
                }
                page = self.rows_after(table, Some(&last[..table.key_columns])).await?;
            }
        }
        discrepancies.found.extend(expected.into_keys().map(|id| (id, (None, "is missing"))));
        Ok(discrepancies)
    }

    /// A database that is opened read-only is neither migrated nor filled, so the newer tables may
    /// be absent or stop short of the event `end`.
    async fn complete_tables(&self, end: Seq) -> Result<Vec<&'static AuditTable>, StoreError> {
        let migrations = self.migrations().await?;
        let is_filled = migrations.contains(&BACKFILL_MIGRATION) && self.filled().await? >= end;
        let present = tables::ALL.into_iter().filter(|it| migrations.contains(&it.migration));
        Ok(present.filter(|it| is_filled || !it.is_backfilled()).collect())
    }

    async fn rows_after(
        &self,
        table: &AuditTable,
        key: Option<&[Value]>,
    ) -> Result<Vec<AnyRow>, StoreError> {
        let mut sql = Sql::new("SELECT ").push(table.columns).push(" FROM ").push(table.name);
        if let Some(key) = key {
            sql =
                sql.push(" WHERE (").push(table.key()).push(") > ").bind_list(key.iter().cloned());
        }
        self.fetch(sql.push(" ORDER BY ").push(table.key()).push(" LIMIT ").bind(ROWS_PER_PAGE))
            .await
    }
}
