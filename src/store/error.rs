//! The errors of the store.

use sqlx::migrate::MigrateError;

use crate::cluster::Seq;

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
    pub(super) fn unreadable_row(seq: Seq, why: impl std::fmt::Display) -> Self {
        Self::damaged(seq, format!("its audit row cannot be read: {why}"))
    }

    pub fn damaged(seq: Seq, why: impl ToString) -> Self {
        Self::Damaged { seq, why: why.to_string() }
    }
}

// With `#[from]`, a chain of causes would say the same thing three times.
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
