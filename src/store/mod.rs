//! The log, and the audit tables that follow from it.

mod audit;
mod lease;
mod log;
mod page;
mod snapshots;
mod sql;
mod tables;
mod tenant;

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};

pub use self::audit::PreemptionFilter;
pub use self::lease::Lease;
pub use self::log::{Entry, Head, Replay};
pub use self::page::{Page, Window};
use self::sql::{Connection, Row, Sql};
use crate::cluster::Seq;

/// Connections for reading. The writer has one of its own, so no query can hold it up.
const READERS: u32 = 4;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the database failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("the log cannot be used: event {seq}: {why}")]
    Damaged { seq: Seq, why: String },
    #[error("{0}")]
    Unusable(String),
}

impl StoreError {
    fn damaged(seq: Seq, why: impl ToString) -> Self {
        Self::Damaged { seq, why: why.to_string() }
    }
}

#[derive(Clone)]
pub struct Store {
    readers: SqlitePool,
    writer: SqlitePool,
    file: PathBuf,
}

impl Store {
    /// Opens a database, creating it and bringing its tables up to date as needed.
    pub async fn open(url: &str) -> Result<Self, StoreError> {
        if !url.starts_with("sqlite:") {
            return Err(StoreError::Unusable(
                "a database URL looks like sqlite://evenhand.db".into(),
            ));
        }
        let options = SqliteConnectOptions::from_str(url)?
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full);
        let pool = |size| {
            let pool = SqlitePoolOptions::new().acquire_timeout(Duration::from_secs(5));
            pool.max_connections(size).connect_lazy_with(options.clone())
        };
        let store =
            Self { readers: pool(READERS), writer: pool(1), file: options.get_filename().into() };
        let migrated = sqlx::migrate!("migrations/sqlite").run(&store.writer).await;
        migrated.map_err(|error| StoreError::Unusable(error.to_string()))?;
        Ok(store)
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }

    async fn fetch<R: Row>(&self, sql: Sql) -> Result<Vec<R>, StoreError> {
        Ok(Connection(self.readers.acquire().await?).fetch(sql).await?)
    }
}
