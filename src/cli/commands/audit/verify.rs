//! `evenhand verify` checks a log's hashes, decisions and audit tables.

use anyhow::{Context, bail};

use crate::audit::verify::{Verdict, verify_log};
use crate::cli::database::Database;
use crate::cli::progress::progress_bar;
use crate::store::{Head, Store, StoreError};
use crate::support::terminal;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    database: Database,
    /// A head that an earlier run printed. The log must still hold it. May be repeated
    #[arg(long, value_name = "SEQ:HASH", value_parser = head)]
    expect: Vec<Head>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

fn head(text: &str) -> Result<Head, &'static str> {
    let parse = || {
        let (seq, hash) = text.trim().split_once(':')?;
        let hash = hex::decode(hash).ok().filter(|bytes| bytes.len() == 32).map(hex::encode)?;
        Some(Head { seq: seq.parse().ok()?, hash })
            .filter(|head| head.seq > 0 || *head == Head::default())
    };
    parse()
        .ok_or("it must be an event's seq, a colon, and that event's hash of 64 hexadecimal digits")
}

pub async fn run(
    Args { database: Database { database }, expect, json }: Args,
) -> anyhow::Result<()> {
    let store = Store::open_read_only(&database).await.context("cannot open the database")?;
    let bar = progress_bar(store.head().await?.seq);
    let verdict = verify_log(&store, &expect, |seq| bar.set_position(seq)).await;
    bar.finish_and_clear();
    store.close().await;

    let Verdict { head: Head { seq, hash }, cycles, preemptions, audit_rows } = match verdict {
        Err(StoreError::Damaged { seq, why }) => {
            if json {
                // A closed pipe must not turn the failure into a quiet end.
                _ = terminal::json(
                    &serde_json::json!({"verified": false, "seq": seq, "cause": why}),
                );
            }
            bail!("verification failed at event {seq}: {why}")
        }
        verdict => verdict?,
    };
    if json {
        let result = serde_json::json!({
            "verified": true, "seq": seq, "hash": hash,
            "cycles": cycles, "preemptions": preemptions, "audit_rows": audit_rows,
        });
        terminal::json(&result)?;
    } else {
        terminal::line(&format!("chain   {seq} events, each hashed to the one before"))?;
        terminal::line(&format!(
            "rules   {cycles} plans with {preemptions} preemptions, none against the rules"
        ))?;
        terminal::line(&format!("tables  {audit_rows} audit rows, each as the log says"))?;
        terminal::line(&format!("head    {seq}:{hash}"))?;
    }
    Ok(())
}
