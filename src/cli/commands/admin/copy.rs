//! `evenhand copy` copies a log to another database.

use anyhow::Context;

use crate::cli::progress::progress_bar;
use crate::store::Store;
use crate::support::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// The database to read. It is not changed, and a service may be running on it
    #[arg(long, env = "EVENHAND_FROM", value_name = "URL", hide_env_values = true)]
    from: String,
    /// The database to write: an empty one, or an earlier copy of the same log
    #[arg(long, env = "EVENHAND_TO", value_name = "URL", hide_env_values = true)]
    to: String,
}

pub async fn run(Args { from, to }: Args) -> anyhow::Result<()> {
    let source = Store::open_read_only(&from).await.context("cannot open --from")?;
    let end = source.head().await?;
    let target = Store::open(&to).await.context("cannot open --to")?;

    let bar = progress_bar(end.seq);
    let copied = source.copy_to(&target, &end, |seq| bar.set_position(seq)).await;
    bar.finish_and_clear();
    tokio::join!(source.close(), target.close());

    terminal::line(&format!(
        "copied {} events; both logs hold event {}, with hash {}",
        copied?, end.seq, end.hash
    ))
}
