//! What differs between SQLite and Postgres, behind one way of running a statement.

pub mod postgres;
pub mod sql;
pub mod sqlite;
