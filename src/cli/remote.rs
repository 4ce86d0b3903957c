//! The flags of every command that calls a running service.

use crate::api::At;
use crate::client::{Client, Error};
use crate::cluster::{Span, Time};
use crate::support::clock::system_time;
use crate::support::input::date::parse_date;
use crate::support::quantity::duration;
use crate::support::terminal;

const DEFAULT_URL: &str = "http://127.0.0.1:8080";

#[derive(clap::Args)]
#[command(next_help_heading = "Service and output")]
pub struct Remote {
    #[command(flatten)]
    service: Connection,
    /// Print JSON, for scripts
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct Connection {
    /// Where the service is: a URL or HOST:PORT, or several with commas [default: http://127.0.0.1:8080]
    #[arg(long, env = "EVENHAND_URL", hide_env_values = true)]
    url: Option<String>,
    /// The secret of a token, if the service has tokens
    #[arg(long, env = "EVENHAND_TOKEN", hide_env_values = true)]
    token: Option<String>,
}

impl Remote {
    pub fn client(&self) -> Result<Client, Error> {
        self.service.client()
    }

    pub fn given_url(&self) -> Option<&str> {
        given(&self.service.url)
    }
}

impl Connection {
    pub fn client(&self) -> Result<Client, Error> {
        Client::new(given(&self.url).unwrap_or(DEFAULT_URL), given(&self.token))
    }
}

pub async fn warn_if_stale(client: &Client) {
    if let Some(status) = client.mirror().await.ok().filter(|status| status.stale) {
        let age = duration(status.age());
        terminal::eprint_line(&format!(
            "warning: the mirror is stale, and shows the cluster of {age} ago"
        ));
    }
}

/// A variable that is set to nothing counts as not set.
fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty())
}

/// Reads `--at`.
pub fn parse_at(text: &str) -> Result<At, &'static str> {
    let at = text.parse().map(At::Seq).or_else(|_| parse_date(text).map(At::Time));
    at.map_err(|_| "it must be an event's seq, a date, or a time such as 2026-01-05T10:00:00Z")
}

/// Reads `--since`, by this machine's clock.
pub fn ago(span: Span) -> Time {
    Time::from_millis(system_time().millis() - span.millis())
}
