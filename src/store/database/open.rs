//! Opening a database by its URL, and the `Store` handle that the other modules add methods to.

use sqlx::migrate::{MigrateError, Migrator};

use super::connection::{Access, Connection, Pools, Row};
use super::sql::Sql;
use super::{postgres, sqlite};
use crate::store::error::StoreError;

#[derive(Clone)]
pub struct Store {
    pools: Pools,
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
        let (pools, migrator) = match url.split_once(':') {
            Some(("sqlite", _)) => (sqlite::open(url, access).await?, &sqlite::MIGRATOR),
            Some(("postgres" | "postgresql", _)) => {
                (postgres::open(url, access).await?, &postgres::MIGRATOR)
            }
            _ => {
                let forms = "sqlite://evenhand.db or postgres://user@host/evenhand";
                return Err(StoreError::Unusable(format!("a database URL looks like {forms}")));
            }
        };
        let store = Self { pools };
        store.check_migrations(migrator).await?;
        Ok(store)
    }

    /// Refuses the tables of a newer release. Older ones are accepted, since a database that is
    /// opened read-only is not migrated.
    async fn check_migrations(&self, migrator: &Migrator) -> Result<(), StoreError> {
        match self.migrations().await?.into_iter().find(|&it| !migrator.version_exists(it)) {
            Some(version) => Err(MigrateError::VersionMissing(version).into()),
            None => Ok(()),
        }
    }

    /// The migrations that have been applied.
    pub(in crate::store) async fn migrations(&self) -> Result<Vec<i64>, StoreError> {
        let mut connection = self.reader_connection().await?;
        let applied = connection.fetch(Sql::new("SELECT version FROM _sqlx_migrations")).await;
        let applied: Vec<(i64,)> = applied
            .map_err(|why| StoreError::Unusable(format!("no log can be read from it: {why}")))?;
        Ok(applied.into_iter().map(|(version,)| version).collect())
    }

    pub async fn close(&self) {
        self.pools.readers.close().await;
        self.pools.writer.close().await;
    }

    pub(in crate::store) async fn writer_connection(&self) -> sqlx::Result<Connection> {
        self.pools.writer.acquire().await
    }

    pub(in crate::store) async fn reader_connection(&self) -> sqlx::Result<Connection> {
        self.pools.readers.acquire().await
    }

    pub(in crate::store) async fn fetch<R: Row>(&self, sql: Sql) -> Result<Vec<R>, StoreError> {
        Ok(self.reader_connection().await?.fetch(sql).await?)
    }
}
