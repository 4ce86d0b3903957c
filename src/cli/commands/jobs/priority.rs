//! `evenhand priority` changes an app's rank in its queue.

use anyhow::bail;

use crate::cli::remote::Remote;
use crate::cluster::Name;
use crate::support::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Its id, as `submit` and `apps` print it
    app: Name,
    /// Higher goes first in its queue, and may preempt lower there. Apps begin at 0
    #[arg(value_name = "N", allow_negative_numbers = true)]
    priority: i32,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(Args { app: id, priority, remote }: Args) -> anyhow::Result<()> {
    let client = remote.client()?;
    let mut app = match client.put_priority(&id, priority).await {
        Err(error) if error.is_unknown_id() => {
            bail!("there is no app {id:?}, or none that you may see")
        }
        outcome => outcome?,
    };
    if remote.json {
        client.complete(&mut app).await?;
        return terminal::json(&app);
    }
    terminal::line(&format!("{id} has priority {} in {}", app.priority, app.queue))
}
