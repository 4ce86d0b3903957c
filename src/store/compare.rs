//! Comparing the audit tables with what the log says they hold.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{FromRow, Row};

use super::database::sql::Value;
use super::tables::{self, Table};
use super::{Sql, Store, StoreError};
use crate::cluster::{AuditRow, Seq};

const ROWS_PER_PAGE: u64 = 2_000;

/// Where a row is. Ordered by `seq`, so that the first fault in the log comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    seq: Seq,
    table: &'static Table,
    key: u64,
}

/// A row is kept as a digest, since years of history do not fit in memory whole.
fn digest(table: &'static Table, row: &[Value]) -> (Place, u128) {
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
    let seq = match key.last() {
        Some(Value::Integer(Some(seq))) => seq.unsigned_abs(),
        _ => 0,
    };
    (Place { seq, table, key: hash(key) as u64 }, hash(row))
}

fn digests(audit_row: &AuditRow) -> impl Iterator<Item = (Place, u128)> {
    let rows = tables::rows(std::slice::from_ref(audit_row)).into_iter();
    rows.flat_map(|(table, rows)| rows.into_values().map(move |row| digest(table, &row)))
}

/// The rows that follow from a log.
#[derive(Default)]
pub struct ExpectedRows(BTreeMap<Place, u128>);

impl ExpectedRows {
    pub fn add(&mut self, audit_row: &AuditRow) {
        self.0.extend(digests(audit_row));
    }
}

/// The rows that were not as expected: what was found, and what is wrong with that.
pub struct Discrepancies {
    pub rows: u64,
    found: BTreeMap<Place, (Option<u128>, &'static str)>,
}

impl Discrepancies {
    /// A service may have written a row while the tables were read, as a later event tells.
    pub fn excuse(&mut self, later: &AuditRow) {
        for (place, digest) in digests(later) {
            if self.found.get(&place).is_some_and(|(found, _)| *found == Some(digest)) {
                self.found.remove(&place);
            }
        }
    }

    pub fn first(&self) -> Option<(Seq, String)> {
        let (Place { seq, table, .. }, (_, fault)) = self.found.first_key_value()?;
        Some((*seq, format!("its row in the audit table {} {fault}", table.name)))
    }
}

/// A row of any table.
struct Values(Vec<Value>);

macro_rules! from_row {
    ($($row:ty),*) => {$(
        impl FromRow<'_, $row> for Values {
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
    pub async fn compare(
        &self,
        ExpectedRows(mut expected): ExpectedRows,
    ) -> Result<Discrepancies, StoreError> {
        let mut discrepancies = Discrepancies { rows: 0, found: BTreeMap::new() };
        for table in tables::ALL {
            let mut page = self.rows_after(table, None).await?;
            while let Some(Values(last)) = page.last() {
                for (place, found) in page.iter().map(|Values(row)| digest(table, row)) {
                    discrepancies.rows += 1;
                    let fault = match expected.remove(&place) {
                        Some(digest) if digest == found => continue,
                        Some(_) => "is not what the log says",
                        None => "does not follow from the log, which may have been cut",
                    };
                    discrepancies.found.insert(place, (Some(found), fault));
                }
                page = self.rows_after(table, Some(&last[..table.key_columns])).await?;
            }
        }
        discrepancies.found.extend(expected.into_keys().map(|place| (place, (None, "is missing"))));
        Ok(discrepancies)
    }

    async fn rows_after(
        &self,
        table: &Table,
        key: Option<&[Value]>,
    ) -> Result<Vec<Values>, StoreError> {
        let mut sql = Sql::new("SELECT ").push(table.columns).push(" FROM ").push(table.name);
        if let Some(key) = key {
            sql =
                sql.push(" WHERE (").push(table.key()).push(") > ").bind_list(key.iter().cloned());
        }
        self.fetch(sql.push(" ORDER BY ").push(table.key()).push(" LIMIT ").bind(ROWS_PER_PAGE))
            .await
    }
}
