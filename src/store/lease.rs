//! The sole right to append to the log.
//!
//! On SQLite it comes with the lock that the store holds on the file. On Postgres it is an advisory
//! lock, which the server takes from a session that falls silent. Every append goes through that
//! session, so a writer that has lost the lock cannot write, whatever it believes.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use super::database::sql::{Value, within};
use super::database::{postgres, sqlite};
use super::{Connection, Entry, Head, Sql, Store, StoreError, log, tables};
use crate::cluster::command::Finished;
use crate::cluster::{AuditRow, Name, Seq};

/// Rows in one `INSERT`, and ids in one `IN`. Larger statements gain nothing.
const ROWS_PER_STATEMENT: usize = 256;

/// Postgres ends the session of a lease that has been silent for this long.
pub(super) const LAPSE: Duration = Duration::from_secs(3);
const PING: Duration = Duration::from_millis(500);
/// Well short of `LAPSE`.
const RECENT: Duration = Duration::from_secs(2);

const LAST_ENTRY: &str = "SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1";

/// After any error but a refusal the lease must be dropped, which rolls back what is open.
pub struct Lease {
    connection: Connection,
    handle: LeaseHandle,
}

pub enum Acquisition {
    Won(Lease),
    /// With the URL that the holder advertises.
    Lost(Option<String>),
}

/// Tells those who do not hold a lease how far they can rely on it.
#[derive(Clone)]
pub struct LeaseHandle {
    can_lapse: bool,
    /// When the last statement that succeeded was sent.
    confirmed: Arc<Mutex<Instant>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LeaseStatus {
    /// It lasts as long as the process.
    Certain,
    /// It has not lapsed, though its session may just have been ended.
    Recent,
    Doubtful,
}

impl LeaseHandle {
    pub fn lease_status(&self) -> LeaseStatus {
        match self.can_lapse {
            false => LeaseStatus::Certain,
            true if self.confirmed().elapsed() < RECENT => LeaseStatus::Recent,
            true => LeaseStatus::Doubtful,
        }
    }

    fn confirmed(&self) -> std::sync::MutexGuard<'_, Instant> {
        self.confirmed.lock().expect("copying an instant does not panic")
    }
}

impl Store {
    /// Tries for the lease, without waiting. The winner's `url` is told to those who lose.
    pub async fn bid(&self, url: Option<&str>) -> Result<Acquisition, StoreError> {
        let mut connection = self.writer.acquire().await?;
        let confirmed = Arc::new(Mutex::new(Instant::now()));
        let can_lapse = matches!(connection, Connection::Postgres(_));
        if can_lapse && !postgres::try_lock(&mut connection, url).await? {
            return Ok(Acquisition::Lost(postgres::leader(&mut connection).await?));
        }
        connection.close_on_drop();
        Ok(Acquisition::Won(Lease { connection, handle: LeaseHandle { can_lapse, confirmed } }))
    }

    /// The end of the log as it is stored, unchecked.
    pub async fn head(&self) -> Result<Head, StoreError> {
        Ok(head(self.fetch(Sql::new(LAST_ENTRY)).await?))
    }
}

fn head(mut last: Vec<(i64, String)>) -> Head {
    last.pop().map(|(seq, hash)| Head { seq: seq as Seq, hash }).unwrap_or_default()
}

impl Lease {
    pub fn handle(&self) -> LeaseHandle {
        self.handle.clone()
    }

    /// Proves that the lease was held at some moment after this call began.
    pub async fn confirm(&mut self) -> Result<(), StoreError> {
        if self.handle.can_lapse {
            within(LAPSE, self.execute(Sql::new("SELECT 1"))).await?;
        }
        Ok(())
    }

    /// Keeps the lease from lapsing for as long as `work` takes.
    pub async fn keep_during<T>(&mut self, work: impl Future<Output = T>) -> Result<T, StoreError> {
        if !self.handle.can_lapse {
            return Ok(work.await);
        }
        let mut work = std::pin::pin!(work);
        loop {
            let due = *self.handle.confirmed() + PING;
            match tokio::time::timeout_at(due, &mut work).await {
                Ok(done) => return Ok(done),
                Err(_) => self.confirm().await?,
            }
        }
    }

    /// The end of the log that this lease would append to.
    pub async fn head(&mut self) -> Result<Head, StoreError> {
        Ok(head(self.connection.fetch(Sql::new(LAST_ENTRY)).await?))
    }

    async fn execute(&mut self, sql: Sql) -> sqlx::Result<()> {
        let sent = Instant::now();
        self.connection.execute(sql).await?;
        *self.handle.confirmed() = sent;
        Ok(())
    }

    /// Appends entries and writes the facts that follow from them, all or nothing, durably.
    pub async fn append(
        &mut self,
        entries: Vec<Entry>,
        audit_rows: &[AuditRow],
    ) -> Result<(), StoreError> {
        let follows = entries.first().map(|entry| entry.prev_hash.clone());
        match self.write(entries, audit_rows).await {
            Err(error) if self.is_refusal(&error) => {
                self.execute(Sql::new("ROLLBACK")).await?;
                // A log that has moved on refuses any entry, and has to be read again.
                let is_in_step = follows == Some(self.head().await?.hash);
                Err(if is_in_step { StoreError::Refused(error) } else { error.into() })
            }
            written => Ok(written?),
        }
    }

    /// Whether the rows are at fault, and not the database or the way to it.
    fn is_refusal(&self, error: &sqlx::Error) -> bool {
        let code = error.as_database_error().and_then(|error| error.code());
        code.is_some_and(|code| match self.connection {
            Connection::Sqlite(_) => sqlite::blames_rows(&code),
            Connection::Postgres(_) => postgres::blames_rows(&code),
        })
    }

    async fn write(&mut self, entries: Vec<Entry>, audit_rows: &[AuditRow]) -> sqlx::Result<()> {
        self.execute(Sql::new("BEGIN")).await?;
        self.insert("events", log::COLUMNS, "", entries.into_iter().map(Entry::into_row)).await?;
        for (table, rows) in tables::rows(audit_rows) {
            self.insert(table.name, table.columns, table.on_conflict, rows.into_values()).await?;
        }
        self.execute(Sql::new("COMMIT")).await
    }

    async fn insert(
        &mut self,
        table: &'static str,
        columns: &'static str,
        on_conflict: &'static str,
        mut rows: impl ExactSizeIterator<Item = Vec<Value>>,
    ) -> sqlx::Result<()> {
        while rows.len() > 0 {
            let sql = Sql::new("INSERT INTO ").push(table).push(" (").push(columns).push(")");
            let sql = sql.bind_rows(rows.by_ref().take(ROWS_PER_STATEMENT)).push(on_conflict);
            self.execute(sql).await?;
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
