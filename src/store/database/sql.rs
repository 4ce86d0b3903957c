//! Statements as values, and the connection that runs them.

use std::fmt::Write;
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, FromRow, PgPool, Postgres, Sqlite, SqlitePool};

use crate::cluster::{Name, Seq, Time};

/// How long a statement may take before its connection is given up.
pub const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Integer(Option<i64>),
    Text(Option<String>),
}

macro_rules! values {
    ($($type:ty => |$it:ident| $value:expr,)*) => {$(
        impl From<$type> for Value {
            fn from($it: $type) -> Self {
                $value
            }
        }
    )*};
}

values! {
    // The largest `Seq` is no event's, so it may stand for "past the end".
    Option<Seq> => |seq| Self::Integer(seq.map(|seq| i64::try_from(seq).unwrap_or(i64::MAX))),
    Seq => |seq| Some(seq).into(),
    Time => |time| Self::Integer(Some(time.millis())),
    String => |text| Self::Text(Some(text)),
    &str => |text| text.to_owned().into(),
    &Name => |name| Some(name).into(),
    Option<&Name> => |name| Self::Text(name.map(|name| String::from(&**name))),
}

/// The text of a statement is made of literals alone, which hold no `?`. Whatever comes from
/// outside is bound.
#[derive(Clone, Debug, Default)]
pub struct Sql {
    text: String,
    values: Vec<Value>,
}

impl Sql {
    pub fn new(text: &'static str) -> Self {
        Self::default().push(text)
    }

    pub fn push(mut self, text: &'static str) -> Self {
        self.text.push_str(text);
        self
    }

    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.text.push('?');
        self.values.push(value.into());
        self
    }

    /// Asks SQLite how it would run the statement.
    #[cfg(test)]
    pub fn explained(self) -> Self {
        Self { text: format!("EXPLAIN QUERY PLAN {}", self.text), ..self }
    }

    /// Binds `(a, b, c)`.
    pub fn bind_list(self, values: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        let separators = std::iter::once("").chain(std::iter::repeat(", "));
        let bind = |sql: Self, (value, separator)| sql.push(separator).bind(value);
        values.into_iter().zip(separators).fold(self.push("("), bind).push(")")
    }

    /// Inserts rows, of which there must be one.
    pub fn bind_rows(self, rows: impl IntoIterator<Item = Vec<Value>>) -> Self {
        let separators = std::iter::once(" VALUES ").chain(std::iter::repeat(", "));
        let bind = |sql: Self, (row, separator)| sql.push(separator).bind_list(row);
        rows.into_iter().zip(separators).fold(self, bind)
    }
}

/// Postgres numbers its placeholders. SQLite would take the same, but is slow with many.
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
                within(STATEMENT_TIMEOUT, query.fetch_all(&mut **$connection)).await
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

pub async fn within<T>(
    limit: Duration,
    call: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    let late = |_| std::io::Error::other(format!("no answer within {limit:?}"));
    tokio::time::timeout(limit, call).await.map_err(late)?
}
