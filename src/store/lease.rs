//! The sole right to append to the log.
//!
//! On SQLite it comes with the lock that the store holds on the file. On Postgres it is an advisory
//! lock, which the server takes from a session that falls silent. Every append goes through that
//! session, so a writer that has lost the lock cannot write, whatever it believes.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use super::backfill;
use super::database::postgres::{self, LEASE_TIMEOUT};
use super::database::{Connection, Sql, Store, sqlite, with_timeout};
use super::error::StoreError;
use super::log::{self, Head, LogEntry};
use super::tables::{self, ROWS_PER_STATEMENT};
use crate::cluster::command::Finished;
use crate::cluster::{AuditRow, Ending, Name, Seq};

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
        if can_lapse {
            postgres::check_lease_can_lapse(&mut connection).await?;
            if !postgres::try_lock(&mut connection, url).await? {
                return Ok(Acquisition::Lost(postgres::leader_url(&mut connection).await?));
            }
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

    /// Appends entries and writes their audit rows, in one durable transaction. Every table must
    /// be [filled](Store::catch_up) up to them.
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
        let last = entries.last().map(|entry| entry.seq);
        self.execute(Sql::new("BEGIN")).await?;
        if let Some(last) = last {
            self.execute(backfill::advance_to(last)).await?;
        }
        let events = entries.into_iter().map(LogEntry::into_row);
        for sql in tables::inserts("events", log::COLUMNS, "", events) {
            self.execute(sql).await?;
        }
        for (table, rows) in tables::rows(audit_rows) {
            for sql in table.inserts(rows) {
                self.execute(sql).await?;
            }
        }
        self.execute(Sql::new("COMMIT")).await
    }

    /// The result of each of `apps` that has finished. Of two apps with one id, the later counts.
    pub async fn finished(&mut self, apps: &[Name]) -> Result<Finished, StoreError> {
        let mut found: Vec<(i64, String, String)> = Vec::new();
        for apps in apps.chunks(ROWS_PER_STATEMENT) {
            let sql = Sql::new("SELECT f.seq, f.id, r.record FROM finished_apps f");
            let sql = sql.push(" CROSS JOIN app_results r WHERE r.seq = f.seq AND f.id IN ");
            found.extend(self.connection.fetch(sql.bind_list(apps)).await?);
        }
        found.sort();
        let result = |(seq, id, record): (i64, String, String)| {
            let ending: Ending = tables::decode(seq as Seq, &record)?;
            Ok((
                id.parse().map_err(|why| StoreError::unreadable_row(seq as Seq, why))?,
                ending.result,
            ))
        };
        found.into_iter().map(result).collect()
    }
}
