//! A database for each test, and a way to run SQL on it.

use std::path::Path;

use sqlx::{AssertSqlSafe, Connection, PgConnection, Row, SqliteConnection};

use crate::support::external::postgres::Postgres;

/// The URL of a new, empty database. Every test gets its own from here.
pub fn database(folder: &Path) -> String {
    if Postgres::is_configured() { Postgres::shared().database() } else { sqlite(folder) }
}

/// The URL of a SQLite file, for a test that is about SQLite whichever database the others run on.
pub fn sqlite(folder: &Path) -> String {
    format!("sqlite://{}", folder.join("log.db").display())
}

/// Runs statements directly on the database, and returns the first column of their rows as text.
pub fn sql(database: &str, statements: &str) -> Vec<String> {
    macro_rules! run {
        ($connection:ty) => {{
            let mut connection = <$connection>::connect(database).await.unwrap();
            let rows =
                sqlx::raw_sql(AssertSqlSafe(statements)).fetch_all(&mut connection).await.unwrap();
            connection.close().await.unwrap();
            let text = rows.iter().map(|row| row.try_get(0).map_err(|_| row.get::<i64, _>(0)));
            text.map(|text| text.unwrap_or_else(|number| number.to_string())).collect()
        }};
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        if database.starts_with("sqlite:") { run!(SqliteConnection) } else { run!(PgConnection) }
    })
}
