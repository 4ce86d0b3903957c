//! The log, and the audit tables that follow from it.

mod copy;
mod database;
mod inspect;
mod lease;
mod log;
mod query;
mod snapshots;
mod tables;

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use sqlx::migrate::{MigrateError, Migrator};

use self::database::sql::{Connection, Pool, Row, Sql};
use self::database::{postgres, sqlite};
pub use self::inspect::ExpectedRows;
pub use self::lease::{Acquisition, Lease, LeaseHandle, LeaseStatus};
pub use self::log::{Entry, Head, Replay};
pub use self::query::audit::PreemptionFilter;
pub use self::query::events::EventFilter;
pub use self::query::page::{Page, Window};
pub use self::query::past::LoggedCycle;
use crate::cluster::Seq;

/// Connections for reading. The writer has one of its own, so no query can hold it up.
const READERS: u32 = 4;
/// How long to wait for a connection, new or pooled.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the database failed: {0}")]
    Database(sqlx::Error),
    /// Nothing was written, the lease still holds, and the same rows would be refused again.
    #[error("the database refused the rows: {0}")]
    Refused(sqlx::Error),
    #[error("the log cannot be used: event {seq}: {why}")]
    Damaged { seq: Seq, why: String },
    #[error("{0}")]
    Unusable(String),
}

impl StoreError {
    pub fn damaged(seq: Seq, why: impl ToString) -> Self {
        Self::Damaged { seq, why: why.to_string() }
    }
}

// Not `#[from]`, with which a chain of causes would say the same thing three times.
impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error)
    }
}

impl From<MigrateError> for StoreError {
    fn from(error: MigrateError) -> Self {
        Self::Unusable(match error {
            MigrateError::VersionMissing(version) => format!(
                "its tables are from a newer release of evenhand: migration {version} is unknown to this one"
            ),
            error => error.to_string(),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
}

#[derive(Clone)]
pub struct Store {
    readers: Pool,
    writer: Pool,
    /// Keeps other processes from writing to a SQLite file.
    _lock: Option<Arc<File>>,
}

impl Store {
    /// Opens a database, creating it and bringing its tables up to date as needed.
    pub async fn open(url: &str) -> Result<Self, StoreError> {
        Self::connect(url, Access::Write).await
    }

    /// Opens a database without creating, migrating or locking it. A service may be running on it.
    pub async fn open_read_only(url: &str) -> Result<Self, StoreError> {
        Self::connect(url, Access::Read).await
    }

    /// No error repeats the URL, which may hold a password.
    async fn connect(url: &str, access: Access) -> Result<Self, StoreError> {
        let (store, migrator) = match url.split_once(':') {
            Some(("sqlite", _)) => (sqlite::open(url, access).await?, &sqlite::MIGRATOR),
            Some(("postgres" | "postgresql", _)) => {
                (postgres::open(url, access).await?, &postgres::MIGRATOR)
            }
            _ => {
                let forms = "sqlite://evenhand.db or postgres://user@host/evenhand";
                return Err(StoreError::Unusable(format!("a database URL looks like {forms}")));
            }
        };
        store.check_tables(migrator).await?;
        Ok(store)
    }

    async fn check_tables(&self, migrator: &Migrator) -> Result<(), StoreError> {
        let mut connection = self.readers.acquire().await?;
        let applied = connection.fetch(Sql::new("SELECT version FROM _sqlx_migrations")).await;
        let applied: Vec<(i64,)> = applied
            .map_err(|why| StoreError::Unusable(format!("no log can be read from it: {why}")))?;
        match applied.into_iter().find(|&(version,)| !migrator.version_exists(version)) {
            Some((version,)) => Err(MigrateError::VersionMissing(version).into()),
            None => Ok(()),
        }
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }

    async fn fetch<R: Row>(&self, sql: Sql) -> Result<Vec<R>, StoreError> {
        Ok(self.readers.acquire().await?.fetch(sql).await?)
    }
}
