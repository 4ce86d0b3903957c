//! The sole right to append to the log.
//!
//! On SQLite it comes with the lock that the store holds on the file. On Postgres it is an advisory
//! lock, which the server takes from a session that falls silent. Every append goes through that
//! session, so a writer that has lost the lock cannot write, whatever it believes.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use super::database::postgres::{self, LEASE_TIMEOUT};
use super::database::{Connection, Sql, Store, Value, sqlite, with_timeout};
use super::error::StoreError;
use super::log::{self, Head, LogEntry};
use super::tables;
use crate::cluster::command::Finished;
use crate::cluster::{AuditRow, Name};

/// The most rows in one `INSERT`, and ids in one `IN`. Larger statements gain nothing.
const ROWS_PER_STATEMENT: usize = 256;

const PING_INTERVAL: Duration = Duration::from_millis(500);
/// How long a successful statement vouches for the lease. It is well short of `LEASE_TIMEOUT`.
const CONFIRMATION_LASTS: Duration = Duration::from_secs(2);

/// After any error but a refusal the lease must be dropped, which rolls back what is open.
pub struct Lease {
    connection: Connection,
    handle: LeaseHandle,
}

pub enum Acquisition {
    Won(Lease),
    /// Another instance holds the lease, and advertises this URL.
    Lost(Option<String>),
}

/// Lets other tasks see how far they can rely on the writer's lease.
#[derive(Clone)]
pub struct LeaseHandle {
    can_lapse: bool,
    /// When the last statement that succeeded was sent.
    confirmed: Arc<Mutex<Instant>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LeaseStatus {
    /// The lease lasts as long as the process, as on SQLite.
    Certain,
    /// The lease has not timed out, though its session may just have been ended.
    Recent,
    /// The lease has not been confirmed lately, and may have lapsed.
    Doubtful,
}

impl LeaseHandle {
    pub fn lease_status(&self) -> LeaseStatus {
        if !self.can_lapse {
            LeaseStatus::Certain
        } else if self.confirmed().elapsed() < CONFIRMATION_LASTS {
            LeaseStatus::Recent
        } else {
            LeaseStatus::Doubtful
        }
    }

    fn confirmed(&self) -> std::sync::MutexGuard<'_, Instant> {
        self.confirmed.lock().expect("copying an instant does not panic")
    }
}

impl Store {
    /// Tries to acquire the lease, without waiting. The winner's `url` is given to those who lose.
    pub async fn try_acquire_lease(&self, url: Option<&str>) -> Result<Acquisition, StoreError> {
        let mut connection = self.writer_connection().await?;
        let confirmed = Arc::new(Mutex::new(Instant::now()));
        let can_lapse = matches!(connection, Connection::Postgres(_));
        if can_lapse && !postgres::try_lock(&mut connection, url).await? {
            return Ok(Acquisition::Lost(postgres::leader_url(&mut connection).await?));
        }
        connection.close_on_drop();
        Ok(Acquisition::Won(Lease { connection, handle: LeaseHandle { can_lapse, confirmed } }))
    }
}

impl Lease {
    pub fn handle(&self) -> LeaseHandle {
        self.handle.clone()
    }

    /// Proves that the lease was held at some moment after this call began.
    pub async fn confirm(&mut self) -> Result<(), StoreError> {
        if self.handle.can_lapse {
            with_timeout(LEASE_TIMEOUT, self.execute(Sql::new("SELECT 1"))).await?;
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
            let due = *self.handle.confirmed() + PING_INTERVAL;
            match tokio::time::timeout_at(due, &mut work).await {
                Ok(done) => return Ok(done),
                Err(_) => self.confirm().await?,
            }
        }
    }

    /// The end of the log that this lease would append to.
    pub async fn head(&mut self) -> Result<Head, StoreError> {
        Ok(Head::from_rows(self.connection.fetch(Sql::new(log::SELECT_HEAD)).await?))
    }

    async fn execute(&mut self, sql: Sql) -> sqlx::Result<()> {
        let sent = Instant::now();
        self.connection.execute(sql).await?;
        *self.handle.confirmed() = sent;
        Ok(())
    }

    /// Appends entries and writes their audit rows, in one durable transaction.
    pub async fn append(
        &mut self,
        entries: Vec<LogEntry>,
        audit_rows: &[AuditRow],
    ) -> Result<(), StoreError> {
        let previous_hash = entries.first().map(|entry| entry.prev_hash.clone());
        match self.write(entries, audit_rows).await {
            Err(error) if self.is_refusal(&error) => {
                self.execute(Sql::new("ROLLBACK")).await?;
                // A log that has moved on refuses any entry, and has to be read again.
                let is_at_head = previous_hash == Some(self.head().await?.hash);
                Err(if is_at_head { StoreError::Refused(error) } else { error.into() })
            }
            written => Ok(written?),
        }
    }

    /// Whether the rows are at fault, and not the database or the connection.
    fn is_refusal(&self, error: &sqlx::Error) -> bool {
        let code = error.as_database_error().and_then(|error| error.code());
        code.is_some_and(|code| match self.connection {
            Connection::Sqlite(_) => sqlite::is_caused_by_rows(&code),
            Connection::Postgres(_) => postgres::is_caused_by_rows(&code),
        })
    }

    async fn write(&mut self, entries: Vec<LogEntry>, audit_rows: &[AuditRow]) -> sqlx::Result<()> {
        self.execute(Sql::new("BEGIN")).await?;
        self.insert("events", log::COLUMNS, "", entries.into_iter().map(LogEntry::into_row))
            .await?;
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

    /// Returns those of `apps` that have finished.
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
