//! Opening a Postgres database, and the advisory lock that makes a leader.

use std::time::Duration;

use sqlx::migrate::Migrator;
use sqlx::postgres::{PgConnectOptions, PgConnection, PgPoolOptions};
use sqlx::{ConnectOptions, Connection as _};

use super::connection::{
    Access, CONNECT_TIMEOUT, Connection, Pool, Pools, READERS, STATEMENT_TIMEOUT, with_timeout,
};
use super::postgres_root;
use super::postgres_url::{self, Target};
use super::sql::{Sql, Value};
use crate::store::error::StoreError;
use crate::support::net::is_bad_certificate;

pub static MIGRATOR: Migrator = sqlx::migrate!("migrations/postgres");

/// Postgres ends the writer's session, and with it the lease, after this much silence.
pub const LEASE_TIMEOUT: Duration = Duration::from_secs(3);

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
    let Target { mut options, roots, address } = postgres_url::parse(url)?;
    if let Some(roots) = roots {
        check_root(&options, address, roots).await?;
    }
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

/// Any fault but that of the certificate is left for the driver, which meets it next and says more.
async fn check_root(
    options: &PgConnectOptions,
    address: Option<String>,
    roots: Vec<u8>,
) -> Result<(), StoreError> {
    let (host, port) = (options.get_host().trim_matches(['[', ']']).to_owned(), options.get_port());
    let handshake = tokio::task::spawn_blocking(move || {
        postgres_root::handshake((address.as_ref().unwrap_or(&host), port), &host, &roots)
    });
    match handshake.await.expect("a handshake does not panic") {
        Err(error) if is_bad_certificate(&error) => Err(explain_certificate(error.into())),
        _ => Ok(()),
    }
}

/// Connects without a pool, which would retry a refused connection and then report only a timeout.
async fn check_and_migrate(options: &PgConnectOptions, access: Access) -> Result<(), StoreError> {
    let connected = with_timeout(CONNECT_TIMEOUT, options.connect()).await;
    let mut connection = connected.map_err(explain_certificate)?;
    let encoding = sqlx::query_scalar("SHOW server_encoding").fetch_one(&mut connection);
    let encoding: String = with_timeout(STATEMENT_TIMEOUT, encoding).await?;
    if encoding != "UTF8" {
        return Err(StoreError::Unusable(format!("its encoding is {encoding}, and must be UTF8")));
    }
    if access == Access::Write && !is_migrated(&mut connection).await {
        MIGRATOR.run_direct(None, &mut connection, false).await?;
    }
    Ok(connection.close().await?)
}

/// The migrator needs the right to create tables, even when it has nothing to do.
async fn is_migrated(connection: &mut PgConnection) -> bool {
    let applied = "SELECT checksum FROM _sqlx_migrations WHERE success ORDER BY version";
    let applied = sqlx::query_scalar::<_, Vec<u8>>(applied).fetch_all(connection);
    let wanted = MIGRATOR.iter().map(|migration| &*migration.checksum);
    with_timeout(STATEMENT_TIMEOUT, applied).await.is_ok_and(|applied| wanted.eq(&applied))
}

fn explain_certificate(error: sqlx::Error) -> StoreError {
    if !is_bad_certificate(&error) {
        return error.into();
    }
    StoreError::Unusable(format!(
        "its certificate is refused: {error}. Under any sslmode it must be of X.509 version 3, as \
         one with a subjectAltName is. To be verified it must have the host there, be signed by a \
         trusted root, and be no CA's own"
    ))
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

/// A pooler may drop the settings that a connection asks for, and a leader that froze would then
/// keep its lock for good.
pub async fn check_lease_can_lapse(connection: &mut Connection) -> Result<(), StoreError> {
    let timeout = Sql::new("SELECT current_setting('idle_session_timeout')");
    let wanted = format!("{}s", LEASE_TIMEOUT.as_secs());
    match &connection.fetch::<(String,)>(timeout).await?[..] {
        [(found,)] if *found != wanted => Err(StoreError::Unusable(format!(
            "its session has an idle_session_timeout of {found}, and not the {wanted} that was \
             asked for, so a frozen leader would never be replaced; connect to Postgres directly, \
             without a pooler"
        ))),
        _ => Ok(()),
    }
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
