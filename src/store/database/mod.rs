//! One way to run a statement on SQLite or Postgres, and all that differs between the two.

mod connection;
mod open;
pub mod postgres;
mod postgres_root;
mod postgres_url;
mod sql;
pub mod sqlite;

pub use self::connection::{Connection, with_timeout};
pub use self::open::Store;
pub use self::sql::{Sql, Value};
