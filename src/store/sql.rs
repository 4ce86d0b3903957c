//! Statements as values, and the connection that runs them.

use sqlx::pool::PoolConnection;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, FromRow, Sqlite};

use crate::cluster::{Name, Seq, Time};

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

/// The text of a statement is made of literals alone. Whatever comes from outside is bound.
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

pub trait Row: for<'r> FromRow<'r, SqliteRow> + Send + Unpin {}

impl<T> Row for T where T: for<'r> FromRow<'r, SqliteRow> + Send + Unpin {}

pub struct Connection(pub(super) PoolConnection<Sqlite>);

impl Connection {
    pub async fn fetch<R: Row>(&mut self, sql: Sql) -> sqlx::Result<Vec<R>> {
        let mut query = sqlx::query_as(AssertSqlSafe(sql.text));
        for value in sql.values {
            query = match value {
                Value::Integer(integer) => query.bind(integer),
                Value::Text(text) => query.bind(text),
            };
        }
        query.fetch_all(&mut *self.0).await
    }

    pub async fn execute(&mut self, sql: Sql) -> sqlx::Result<()> {
        self.fetch::<()>(sql).await.map(drop)
    }
}
