//! `evenhand serve`.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::ensure;
use clap::ValueEnum;
use clap::builder::BoolishValueParser;
use tracing_subscriber::EnvFilter;

use crate::cluster::Span;
use crate::server::auth::{Access, Keyring};
use crate::server::{Options, Server};
use crate::service::{Mode, Service};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    database: crate::cli::Database,
    /// The URL of this instance, to which standbys redirect writes while it leads
    #[arg(long, env = "EVENHAND_ADVERTISE", value_name = "URL", value_parser = base_url)]
    #[arg(hide_env_values = true)]
    advertise: Option<String>,
    /// A configuration in TOML or YARN's XML, applied if it differs from the file last applied this way
    #[arg(long, env = "EVENHAND_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// How often a cycle runs
    #[arg(long, env = "EVENHAND_CYCLE", default_value = "500ms", value_name = "DURATION")]
    cycle: Span,
    /// Run cycles only on POST /v1/plans, and move time only on POST /v1/clock
    #[arg(long, env = "EVENHAND_MANUAL", value_parser = BoolishValueParser::new())]
    manual: bool,
    #[command(flatten)]
    hosting: Hosting,
}

/// The flags of every command that serves the API.
#[derive(clap::Args)]
pub struct Hosting {
    /// The address to listen on
    #[arg(long, env = "EVENHAND_LISTEN", default_value = "127.0.0.1:8080", value_name = "ADDRESS")]
    listen: SocketAddr,
    /// The file of tokens that `evenhand token` writes. It is read again when it changes
    #[arg(long, env = "EVENHAND_TOKENS", value_name = "FILE")]
    tokens: Option<PathBuf>,
    /// Without tokens, listen on any address, and let whoever connects do everything
    #[arg(long, env = "EVENHAND_NO_AUTH", value_parser = BoolishValueParser::new())]
    no_auth: bool,
    /// How many events pass between snapshots [default: by the size of the state, at least 10000]
    #[arg(long, env = "EVENHAND_SNAPSHOT_EVERY", value_name = "EVENTS")]
    snapshot_every: Option<NonZeroU64>,
    /// How to write the log lines on standard error. RUST_LOG sets their level
    #[arg(long, env = "EVENHAND_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let Args {
        database: crate::cli::Database { database },
        advertise,
        config,
        cycle,
        manual,
        hosting,
    } = args;
    ensure!(cycle > Span::ZERO, "--cycle must be longer than 0s");
    let config = config
        .as_deref()
        .map(|file| crate::cli::commands::cluster::config::read(file, None))
        .transpose()?;
    let mode = if manual { Mode::Manual } else { Mode::Cycling(cycle.into()) };
    let options = Options { advertise, config, ..hosting.options(database, mode)? };
    host(options, async |_| Ok(std::future::pending())).await
}

impl Hosting {
    /// Starts logging too, since reading the tokens may log.
    pub fn options(self, database: String, mode: Mode) -> anyhow::Result<Options> {
        let Self { listen, tokens, no_auth, snapshot_every, log_format } = self;
        start_logging(log_format);
        ensure!(tokens.is_none() || !no_auth, "--tokens and --no-auth cannot be used together");
        let keyring = tokens.map(Keyring::follow).transpose()?;
        let access = keyring.map_or(Access::without_tokens(no_auth), Access::Tokens);
        Ok(Options {
            listen,
            access,
            database,
            advertise: None,
            config: None,
            mode,
            snapshot_every,
        })
    }
}

/// Serves until interrupted. `prepare` yields the work that goes on beside that.
pub async fn host<Work: Future<Output = ()>>(
    options: Options,
    prepare: impl AsyncFnOnce(Arc<Service>) -> anyhow::Result<Work>,
) -> anyhow::Result<()> {
    let mut interrupted = std::pin::pin!(crate::cli::interrupted());
    let server = tokio::select! {
        server = Server::start(options) => server?,
        () = &mut interrupted => return Ok(()),
    };
    let work = prepare(server.service.clone()).await?;
    println!("listening on {}", server.url());
    let until = async {
        tokio::select! {
            () = interrupted => {}
            () = work => {}
        }
    };
    server.run_until(until).await
}

/// A URL to which a path can be appended.
pub fn base_url(text: &str) -> anyhow::Result<String> {
    let url = url::Url::parse(text)?;
    let plain = format!("{}{}", url.origin().ascii_serialization(), url.path());
    ensure!(
        matches!(url.scheme(), "http" | "https") && plain == url.as_str(),
        "it must look like http://host:8080, with no user, query or fragment"
    );
    Ok(plain.trim_end_matches('/').into())
}

pub fn start_logging(format: LogFormat) {
    // sqlx warns of a slow statement by quoting it, which for a batch is kilobytes of `?`.
    let filter = EnvFilter::try_from_default_env()
        .unwrap_or_else(|_| "warn,evenhand=info,sqlx::query=error".into());
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_target(false);
    match format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
}
