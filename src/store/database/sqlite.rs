//! Opening a SQLite file.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use sqlx::migrate::Migrator;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};

use super::connection::{Access, CONNECT_TIMEOUT, Pool, Pools, READERS};
use crate::store::error::StoreError;

pub static MIGRATOR: Migrator = sqlx::migrate!("migrations/sqlite");

/// The writer's page cache; a negative size counts KiB. A batch touches an index page for each app
/// and node that it names, and pages that do not fit are written out and read back before the
/// commit.
const WRITER_CACHE: &str = "-16384";

pub async fn open(url: &str, access: Access) -> Result<Pools, StoreError> {
    let options = SqliteConnectOptions::from_str(url)?;
    let options = match access {
        Access::Read => {
            let is_sealed = is_sealed(options.get_filename());
            options.read_only(true).create_if_missing(false).immutable(is_sealed)
        }
        Access::Write => options
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            // The journal that undoes one statement would otherwise spill into a file.
            .pragma("temp_store", "memory"),
    };
    let pool = |size, options| {
        let pool = SqlitePoolOptions::new().acquire_timeout(CONNECT_TIMEOUT);
        pool.max_connections(size).connect_lazy_with(options)
    };
    let readers = pool(READERS, options.clone());
    let writer = pool(1, options.clone().pragma("cache_size", WRITER_CACHE));
    let mut lock = None;
    if access == Access::Write {
        // Connecting makes the file, whose real path the lock is named for.
        drop(writer.acquire().await?);
        lock = Some(Arc::new(lock_file(options.get_filename())?));
        MIGRATOR.run(&writer).await?;
    }
    Ok(Pools { readers: Pool::Sqlite(readers), writer: Pool::Sqlite(writer), _file_lock: lock })
}

/// Whether the file is whole, in a folder that cannot be written to, as a backup may be. Unless it is
/// told that such a file never changes, SQLite must make a `-shm` file beside it to read it.
fn is_sealed(database: &Path) -> bool {
    let Ok(path) = database.canonicalize() else { return false };
    let mut journal = path.clone().into_os_string();
    journal.push("-wal");
    let has_journal = Path::new(&journal).exists();
    !has_journal && path.parent().is_some_and(|folder| tempfile::tempfile_in(folder).is_err())
}

/// Whether an error is `SQLITE_TOOBIG`, `SQLITE_CONSTRAINT` or `SQLITE_MISMATCH`, or one of their
/// extended codes.
pub fn is_caused_by_rows(code: &str) -> bool {
    code.parse::<u32>().is_ok_and(|code| matches!(code & 0xff, 18..=20))
}

/// Locks a file beside the database, because closing any handle on the database itself would drop
/// SQLite's locks. The system releases the lock when the process ends, however it ends.
fn lock_file(database: &Path) -> Result<File, StoreError> {
    let name = database.display();
    let unusable = |error| StoreError::Unusable(format!("cannot lock {name}: {error}"));
    let path = database.canonicalize().map_err(unusable)?.with_added_extension("lock");
    let lock = File::create(path).map_err(unusable)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::Error(error)) => Err(unusable(error)),
        Err(TryLockError::WouldBlock) => Err(StoreError::Unusable(format!(
            "{name} is in use by another evenhand process; a SQLite log has one writer, and standbys need Postgres"
        ))),
    }
}
