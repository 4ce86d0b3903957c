//! Opening a Postgres database, and the advisory lock that makes a leader.

use std::time::Duration;

use sqlx::migrate::Migrator;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection as _};
use url::Url;

use super::connection::{
    Access, CONNECT_TIMEOUT, Connection, Pool, Pools, READERS, STATEMENT_TIMEOUT, with_timeout,
};
use super::sql::{Sql, Value};
use crate::store::error::StoreError;

pub static MIGRATOR: Migrator = sqlx::migrate!("migrations/postgres");

/// Postgres ends the writer's session, and with it the lease, after this much silence.
pub const LEASE_TIMEOUT: Duration = Duration::from_secs(3);

/// The parameters that a URL may have. The driver would ignore any other and log its value, though
/// it may be a misspelt `password` or `sslmode`.
const URL_PARAMETERS: [&str; 12] = [
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "application_name",
    "options",
];

/// Every read is written to walk one index in order and stop at the end of its page. A merge join
/// or a sort would read far beyond it, and so would a plan kept from when the tables were small.
const QUERY_PLANNER_SETTINGS: [(&str, &str); 5] = [
    ("plan_cache_mode", "force_custom_plan"),
    ("enable_mergejoin", "off"),
    ("enable_hashjoin", "off"),
    ("enable_sort", "off"),
    ("jit", "off"),
];

pub async fn open(url: &str, access: Access) -> Result<Pools, StoreError> {
    let mut options = parse(url)?;
    if access == Access::Read {
        options = options.options([("default_transaction_read_only", "on")]);
    }
    check_and_migrate(&options, access).await?;

    let options = options.options([("statement_timeout", STATEMENT_TIMEOUT.as_millis())]);
    let options = options.options(QUERY_PLANNER_SETTINGS);
    // An instance that freezes while it fills the tables must not keep the leader from them.
    let options =
        options.options([("idle_in_transaction_session_timeout", LEASE_TIMEOUT.as_millis())]);
    let idle_timeouts = ["idle_session_timeout", "tcp_user_timeout"];
    let writer_options =
        options.clone().options(idle_timeouts.map(|setting| (setting, LEASE_TIMEOUT.as_millis())));
    Ok(Pools { readers: pool(options, READERS), writer: pool(writer_options, 1), _file_lock: None })
}

fn parse(url: &str) -> Result<PgConnectOptions, StoreError> {
    let malformed = |why: String| {
        StoreError::Unusable(format!(
            "its URL is malformed: {why} (any of / ? # & in a password must be percent-encoded)"
        ))
    };
    let url = Url::parse(url).map_err(|why| malformed(why.to_string()))?;
    if !url.has_authority() || url.path().contains('@') || url.fragment().is_some() {
        return Err(malformed("it must look like postgres://user@host/evenhand".into()));
    }
    if url.query_pairs().any(|(name, _)| !URL_PARAMETERS.contains(&&*name)) {
        return Err(malformed(format!("a parameter is not one of {}", URL_PARAMETERS.join(", "))));
    }
    let options = PgConnectOptions::from_url(&url)?;
    let name = options.get_application_name().unwrap_or("evenhand").to_owned();
    Ok(options.application_name(&name))
}

/// Connects without a pool, which would retry a refused connection and then report only a timeout.
async fn check_and_migrate(options: &PgConnectOptions, access: Access) -> Result<(), StoreError> {
    let mut connection = with_timeout(CONNECT_TIMEOUT, options.connect()).await?;
    let encoding = sqlx::query_scalar("SHOW server_encoding").fetch_one(&mut connection);
    let encoding: String = with_timeout(STATEMENT_TIMEOUT, encoding).await?;
    if encoding != "UTF8" {
        return Err(StoreError::Unusable(format!("its encoding is {encoding}, and must be UTF8")));
    }
    if access == Access::Write {
        MIGRATOR.run_direct(None, &mut connection, false).await?;
    }
    Ok(connection.close().await?)
}

fn pool(options: PgConnectOptions, size: u32) -> Pool {
    let pool = PgPoolOptions::new().max_connections(size).acquire_timeout(CONNECT_TIMEOUT);
    // The pool's own check would wait for ever on a server that has gone silent.
    let pool = pool.after_release(|connection, _| {
        Box::pin(async { with_timeout(STATEMENT_TIMEOUT, connection.ping()).await.map(|()| true) })
    });
    Pool::Postgres(pool.connect_lazy_with(options))
}

/// Whether an error's SQLSTATE class is that of bad data, a broken constraint, a limit or a
/// trigger.
pub fn is_caused_by_rows(code: &str) -> bool {
    matches!(code.get(..2), Some("22" | "23" | "54" | "P0"))
}

/// Takes the leader's lock if it is free, makes the session's commits durable, and publishes `url`.
/// The lock's key names the table, so that logs in different schemas have a leader each.
pub async fn try_lock(connection: &mut Connection, url: Option<&str>) -> sqlx::Result<bool> {
    let lock = Sql::new("SELECT pg_try_advisory_lock(1702258030, 'events'::regclass::oid::int)");
    if connection.fetch::<(bool,)>(lock).await? != [(true,)] {
        return Ok(false);
    }
    let durable = Sql::new("SELECT set_config('synchronous_commit', 'on', false)");
    connection
        .execute(durable.push(" WHERE current_setting('synchronous_commit') = 'off'"))
        .await?;
    let url = Value::Text(url.map(String::from));
    connection.execute(Sql::new("UPDATE leader SET url = ").bind(url)).await?;
    Ok(true)
}

pub async fn leader_url(connection: &mut Connection) -> sqlx::Result<Option<String>> {
    let urls = connection.fetch(Sql::new("SELECT url FROM leader")).await?;
    Ok(urls.into_iter().find_map(|(url,)| url))
}
