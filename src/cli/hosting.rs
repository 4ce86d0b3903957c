//! The flags and the start-up that `serve` and the mirrors share.

use std::net::SocketAddr;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::ensure;
use clap::builder::BoolishValueParser;

use super::logging::{LogFormat, start_logging};
use super::signals;
use crate::server::auth::{Access, Keyring};
use crate::server::{Options, Server};
use crate::service::{Mode, Service};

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

impl Hosting {
    pub fn start_logging(&self) {
        start_logging(self.log_format);
    }

    /// Starts logging too, since reading the tokens may log.
    pub fn options(self, database: String, mode: Mode) -> anyhow::Result<Options> {
        self.start_logging();
        // A service manager's reload sends it, whether or not there are tokens to read again.
        signals::survive_hangups();
        let Self { listen, tokens, no_auth, snapshot_every, .. } = self;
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

/// Serves until interrupted. `prepare` returns a task that runs beside the server, and whose end
/// stops it.
pub async fn host<Task: Future<Output = ()>>(
    options: Options,
    prepare: impl AsyncFnOnce(Arc<Service>) -> anyhow::Result<Task>,
) -> anyhow::Result<()> {
    let mut interrupted = std::pin::pin!(signals::interrupted());
    let server = tokio::select! {
        server = Server::start(options) => server?,
        () = &mut interrupted => return Ok(()),
    };
    let task = prepare(server.service.clone()).await?;
    println!("listening on {}", server.url());
    let until = async {
        tokio::select! {
            () = interrupted => {}
            () = task => {}
        }
    };
    server.run_until(until).await
}

/// Parses a URL to which a path can be appended.
pub fn base_url(text: &str) -> anyhow::Result<String> {
    let url = url::Url::parse(text)?;
    let plain = format!("{}{}", url.origin().ascii_serialization(), url.path());
    ensure!(
        matches!(url.scheme(), "http" | "https") && plain == url.as_str(),
        "it must look like http://host:8080, with no user, query or fragment"
    );
    Ok(plain.trim_end_matches('/').into())
}
