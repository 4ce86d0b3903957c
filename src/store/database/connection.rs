//! Pools and connections that run a statement on either database, within a time limit.

use std::fmt::Write;
use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, FromRow, PgPool, Postgres, Sqlite, SqlitePool};

use super::sql::{Sql, Value};

/// How many connections serve reads. The writer has its own, so no query can hold it up.
pub const READERS: u32 = 4;
/// How long to wait for a connection, new or pooled.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a statement may take before its connection is given up.
pub const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

#[derive(Clone)]
pub struct Pools {
    pub readers: Pool,
    pub writer: Pool,
    /// Keeps other processes from writing to a SQLite file.
    pub _file_lock: Option<Arc<File>>,
}

/// Turns each `?` into `$1`, `$2` and so on, for Postgres. SQLite accepts numbered placeholders
/// too, but is slow with many of them.
fn numbered(text: &str) -> String {
    let mut pieces = text.split('?');
    let mut numbered = pieces.next().unwrap_or_default().to_owned();
    for (number, piece) in (1..).zip(pieces) {
        _ = write!(numbered, "${number}{piece}");
    }
    numbered
}

pub trait Row: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin {}

impl<T> Row for T where T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin
{}

#[derive(Clone)]
pub enum Pool {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

impl Pool {
    pub async fn acquire(&self) -> sqlx::Result<Connection> {
        match self {
            Self::Sqlite(pool) => pool.acquire().await.map(Connection::Sqlite),
            Self::Postgres(pool) => pool.acquire().await.map(Connection::Postgres),
        }
    }

    pub async fn close(&self) {
        match self {
            Self::Sqlite(pool) => pool.close().await,
            // A server that is out of reach must not keep the program from ending.
            Self::Postgres(pool) => {
                _ = tokio::time::timeout(Duration::from_secs(1), pool.close()).await;
            }
        }
    }
}

pub enum Connection {
    Sqlite(PoolConnection<Sqlite>),
    Postgres(PoolConnection<Postgres>),
}

impl Connection {
    /// Runs a statement. A connection on which one has failed does not go back to its pool.
    pub async fn fetch<R: Row>(&mut self, Sql { text, values }: Sql) -> sqlx::Result<Vec<R>> {
        macro_rules! run {
            ($connection:ident, $text:expr) => {{
                let mut query = sqlx::query_as(AssertSqlSafe($text));
                for value in values {
                    query = match value {
                        Value::Integer(integer) => query.bind(integer),
                        Value::Text(text) => query.bind(text),
                    };
                }
                with_timeout(STATEMENT_TIMEOUT, query.fetch_all(&mut **$connection)).await
            }};
        }
        let rows = match self {
            Self::Sqlite(connection) => run!(connection, text),
            Self::Postgres(connection) => run!(connection, numbered(&text)),
        };
        rows.inspect_err(|_| self.close_on_drop())
    }

    pub async fn execute(&mut self, sql: Sql) -> sqlx::Result<()> {
        self.fetch::<()>(sql).await.map(drop)
    }

    pub fn close_on_drop(&mut self) {
        match self {
            Self::Sqlite(connection) => connection.close_on_drop(),
            Self::Postgres(connection) => connection.close_on_drop(),
        }
    }
}

pub async fn with_timeout<T>(
    limit: Duration,
    call: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    let late = |_| std::io::Error::other(format!("no answer within {limit:?}"));
    tokio::time::timeout(limit, call).await.map_err(late)?
}
