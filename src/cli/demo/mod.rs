//! The demo's simulated nodes and tenants, which call a running service over HTTP and print its
//! answers.

mod nodes;
mod story;
mod trace;

pub use self::nodes::GPUS_PER_NODE;
pub use self::story::Story;
pub use self::trace::play_trace;
use crate::client::Client;
use crate::cluster::Outcome;
use crate::support::terminal;

pub async fn show_links(client: &Client, url: &str) -> anyhow::Result<()> {
    terminal::heading("The service is still running. Press Ctrl-C to stop it.")?;
    terminal::entry("console", &format!("{url}/"))?;
    let records = client.preemptions(&()).await?;
    let killed = records.iter().rfind(|record| record.outcome == Outcome::Killed);
    if let Some(record) = killed.or(records.last()) {
        terminal::entry("preemption", &format!("{url}/preemptions/{}", record.id))?;
        terminal::entry("queues then", &format!("{url}/?at={}", record.seq - 1))?;
    }
    terminal::entry("Swagger UI", &format!("{url}/docs"))
}
