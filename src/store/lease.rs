//! The sole right to append to the log.

use std::fs::{File, TryLockError};

use super::sql::Value;
use super::{Connection, Entry, Sql, Store, StoreError, log, tables};
use crate::cluster::command::Finished;
use crate::cluster::{Fact, Name};

/// Rows in one `INSERT`, and ids in one `IN`. Larger statements gain nothing.
const ROWS_PER_STATEMENT: usize = 256;

/// After any error the lease must be dropped, which rolls back what is open.
pub struct Lease {
    connection: Connection,
    /// The system releases the lock when the process ends, however it ends.
    _lock: File,
}

impl Store {
    pub async fn lease(&self) -> Result<Lease, StoreError> {
        let lock = self.lock_file()?;
        let mut connection = self.writer.acquire().await?;
        connection.close_on_drop();
        Ok(Lease { connection: Connection(connection), _lock: lock })
    }

    /// A file of its own, because closing any handle on the database would drop SQLite's locks.
    fn lock_file(&self) -> Result<File, StoreError> {
        let unusable =
            |error| StoreError::Unusable(format!("cannot lock {}: {error}", self.file.display()));
        let path = self.file.canonicalize().map_err(unusable)?.with_added_extension("lock");
        let lock = File::create(path).map_err(unusable)?;
        match lock.try_lock() {
            Ok(()) => Ok(lock),
            Err(TryLockError::Error(error)) => Err(unusable(error)),
            Err(TryLockError::WouldBlock) => Err(StoreError::Unusable(format!(
                "{} is in use by another evenhand process, and a SQLite log has one writer",
                self.file.display()
            ))),
        }
    }
}

impl Lease {
    /// Appends entries and writes the facts that follow from them, all or nothing, durably.
    pub async fn append(&mut self, entries: Vec<Entry>, facts: &[Fact]) -> Result<(), StoreError> {
        self.connection.execute(Sql::new("BEGIN")).await?;
        self.insert("events", log::COLUMNS, "", entries.into_iter().map(Entry::into_row)).await?;
        for (table, rows) in tables::rows(facts) {
            self.insert(table.name, table.columns, table.on_conflict, rows.into_values()).await?;
        }
        Ok(self.connection.execute(Sql::new("COMMIT")).await?)
    }

    async fn insert(
        &mut self,
        table: &'static str,
        columns: &'static str,
        on_conflict: &'static str,
        mut rows: impl ExactSizeIterator<Item = Vec<Value>>,
    ) -> Result<(), StoreError> {
        while rows.len() > 0 {
            let sql = Sql::new("INSERT INTO ").push(table).push(" (").push(columns).push(")");
            let sql = sql.bind_rows(rows.by_ref().take(ROWS_PER_STATEMENT)).push(on_conflict);
            self.connection.execute(sql).await?;
        }
        Ok(())
    }

    /// Those of `apps` that have finished.
    pub async fn finished(&mut self, apps: &[Name]) -> Result<Finished, StoreError> {
        let mut finished = Finished::new();
        for apps in apps.chunks(ROWS_PER_STATEMENT) {
            let sql = Sql::new("SELECT id FROM finished_apps WHERE id IN ").bind_list(apps);
            let found: Vec<(String,)> = self.connection.fetch(sql).await?;
            finished.extend(found.iter().filter_map(|(id,)| id.parse::<Name>().ok()));
        }
        Ok(finished)
    }
}
