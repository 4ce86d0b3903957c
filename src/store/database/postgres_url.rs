//! Reads a Postgres URL as libpq does, where the driver would refuse it or check less.

use std::env;
use std::path::{Path, PathBuf};

use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

use crate::store::error::StoreError;

/// The parameters that a URL may have. The driver would ignore any other and log its value, though
/// it may be a misspelt `password` or `sslmode`.
const PARAMETERS: [&str; 12] = [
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

pub struct Target {
    pub options: PgConnectOptions,
    /// The `sslrootcert`, in PEM, if the server's certificate must come from it.
    pub roots: Option<Vec<u8>>,
    /// Where to connect, if not to the host's own address.
    pub address: Option<String>,
}

pub fn parse(text: &str) -> Result<Target, StoreError> {
    let url = parse_url(text)?;
    let setting = |parameter, variable| {
        let given = url.query_pairs().filter(|(name, _)| name == parameter).last();
        let value = given.map(|(_, value)| value.into_owned()).or_else(|| env::var(variable).ok());
        value.filter(|value| !value.is_empty())
    };
    let options = PgConnectOptions::from_url(&url)?;
    if options.get_host().contains(',') {
        return Err(several_hosts());
    }
    // The driver takes a mistyped variable for `prefer`.
    let mode = setting("sslmode", "PGSSLMODE").map(|mode| mode.parse()).transpose()?;
    let usual_root =
        || Some(env::home_dir()?.join(".postgresql/root.crt")).filter(|it| it.exists());
    let root = setting("sslrootcert", "PGSSLROOTCERT").map(PathBuf::from).or_else(usual_root);
    let name = options.get_application_name().unwrap_or("evenhand").to_owned();
    let (options, roots) = with_tls(options.application_name(&name), mode, root)?;
    Ok(Target { options, roots, address: setting("hostaddr", "PGHOSTADDR") })
}

fn parse_url(text: &str) -> Result<Url, StoreError> {
    let malformed = |why: String| {
        StoreError::Unusable(format!(
            "its URL is malformed: {why} (any of / ? # & in a password must be percent-encoded)"
        ))
    };
    let (address, query) = text.split_at(text.find('?').unwrap_or(text.len()));
    let start = address.rfind('@').or_else(|| Some(address.find("//")? + 1)).map_or(0, |it| it + 1);
    let (credentials, location) = address.split_at(start);
    if location.split('/').next().is_some_and(|hosts| hosts.contains(',')) {
        return Err(several_hosts());
    }
    // With a user or a port, the URL parser needs a host. The `host` parameter replaces this one.
    let lacks_host = (credentials.ends_with('@')
        && (location.is_empty() || location.starts_with('/')))
        || location.starts_with(':');
    let host = if lacks_host { "placeholder" } else { "" };
    let url = Url::parse(&format!("{credentials}{host}{location}{query}"));
    let mut url = url.map_err(|why| malformed(why.to_string()))?;
    if !url.has_authority() || url.path().contains('@') || url.fragment().is_some() {
        return Err(malformed("it must look like postgres://user@host/evenhand".into()));
    }
    if url.query_pairs().any(|(name, _)| !PARAMETERS.contains(&&*name)) {
        return Err(malformed(format!("a parameter is not one of {}", PARAMETERS.join(", "))));
    }
    if lacks_host && url.query_pairs().all(|(name, _)| name != "host") {
        url.query_pairs_mut()
            .append_pair("host", PgConnectOptions::new_without_pgpass().get_host());
    }
    Ok(url)
}

fn several_hosts() -> StoreError {
    let why = "its URL names several hosts, and only one is supported; \
        give a name or an address that follows the primary";
    StoreError::Unusable(why.into())
}

/// The driver trusts the system's roots beside any file. Whoever has a certificate from those could
/// pass a check of the chain alone, so the host name is checked wherever the chain is.
fn with_tls(
    options: PgConnectOptions,
    mode: Option<PgSslMode>,
    root: Option<PathBuf>,
) -> Result<(PgConnectOptions, Option<Vec<u8>>), StoreError> {
    use PgSslMode::{Require, VerifyCa, VerifyFull};
    let refuse = |why: &str| Err(StoreError::Unusable(why.into()));
    let is_system = root.as_deref() == Some(Path::new("system"));
    match (mode, root) {
        (None | Some(VerifyFull), _) if is_system => {
            Ok((options.ssl_mode(VerifyFull).ssl_root_cert_from_pem(Vec::new()), None))
        }
        _ if is_system => refuse("sslrootcert=system needs sslmode=verify-full"),
        (Some(VerifyCa), None) => {
            refuse("sslmode=verify-ca needs sslrootcert; for the system's roots, use verify-full")
        }
        (Some(Require | VerifyCa | VerifyFull), Some(root)) => match std::fs::read(&root) {
            Ok(pem) => {
                Ok((options.ssl_mode(VerifyFull).ssl_root_cert_from_pem(pem.clone()), Some(pem)))
            }
            Err(why) => refuse(&format!("cannot read the sslrootcert {}: {why}", root.display())),
        },
        _ => Ok((options, None)),
    }
}
