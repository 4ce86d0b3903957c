//! SQL statements, built as text and bound values that suit either database.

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
    // No event has the largest `Seq`, so callers use it to mean "past the end".
    Option<Seq> => |seq| Self::Integer(seq.map(|seq| i64::try_from(seq).unwrap_or(i64::MAX))),
    Seq => |seq| Some(seq).into(),
    Time => |time| Self::Integer(Some(time.millis())),
    String => |text| Self::Text(Some(text)),
    &str => |text| text.to_owned().into(),
    &Name => |name| Some(name).into(),
    Option<&Name> => |name| Self::Text(name.map(|name| String::from(&**name))),
}

/// A statement. Its text is made only of string literals, which must hold no `?`, so whatever comes
/// from outside has to be bound.
#[derive(Clone, Debug, Default)]
pub struct Sql {
    pub(super) text: String,
    pub(super) values: Vec<Value>,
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

    /// Binds `VALUES (a, b), (c, d)`. There must be at least one row.
    pub fn bind_rows(self, rows: impl IntoIterator<Item = Vec<Value>>) -> Self {
        let separators = std::iter::once(" VALUES ").chain(std::iter::repeat(", "));
        let bind = |sql: Self, (row, separator)| sql.push(separator).bind_list(row);
        rows.into_iter().zip(separators).fold(self, bind)
    }
}
