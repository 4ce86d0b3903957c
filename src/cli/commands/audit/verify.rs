//! `evenhand verify` checks a log's hashes, decisions and audit tables.

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};

use crate::api::ChoiceProof;
use crate::audit::verify::{ChainVerifier, Choices, Depth, Findings, Verdict, verify_log};
use crate::checker::Proof;
use crate::cli::database::Database;
use crate::cli::progress::progress_bar;
use crate::client::Client;
use crate::store::{Head, LogEntry, Store, StoreError};
use crate::support::terminal;

/// How many of the claims that are not proven are shown, except in JSON, which has all.
const UNPROVEN_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    database: Database,
    // `EVENHAND_URL` is not read, so that a shell which has it set still checks the audit tables.
    /// Read the log from this service in place of the database. The audit tables are then not checked
    #[arg(long)]
    url: Option<String>,
    /// With --url: the secret of an auditor's or an admin's token, if the service has tokens
    #[arg(long, env = "EVENHAND_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Also search for cheaper victims than those of each preemption
    #[arg(long)]
    thorough: bool,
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

pub async fn run(args: Args) -> anyhow::Result<()> {
    let depth = if args.thorough { Depth::Cheapest } else { Depth::Legal };
    let verdict = match &args.url {
        Some(url) => {
            let token = args.token.as_deref().map(str::trim).filter(|token| !token.is_empty());
            verify_service(&Client::new(url, token)?, &args.expect, depth).await
        }
        None => verify_database(&args.database.database, &args.expect, depth).await,
    };
    if let Err(error) = &verdict
        && let Some(StoreError::Damaged { seq, why }) = error.downcast_ref()
    {
        if args.json {
            // A closed pipe must not turn the failure into a quiet end.
            _ = terminal::json(&json!({"verified": false, "seq": seq, "cause": why}));
        }
        bail!("verification failed at event {seq}: {why}")
    }
    if args.json { terminal::json(&as_json(&verdict?)) } else { show(&verdict?) }
}

async fn verify_database(url: &str, expected: &[Head], depth: Depth) -> anyhow::Result<Verdict> {
    let store = Store::open_read_only(url).await.context("cannot open the database")?;
    let bar = progress_bar(store.head().await?.seq);
    let verdict = verify_log(&store, expected, depth, |seq| bar.set_position(seq)).await;
    bar.finish_and_clear();
    store.close().await;
    Ok(verdict?)
}

/// Stops at the event that was the last at the start, which always ends a transaction.
async fn verify_service(
    client: &Client,
    expected: &[Head],
    depth: Depth,
) -> anyhow::Result<Verdict> {
    ensure!(
        client.caller().await?.role != "client",
        "a client's token cannot read the whole log; use an auditor's"
    );
    let last = client.last_event().await?.map_or(0, |event| event.seq);
    let bar = progress_bar(last).with_finish(indicatif::ProgressFinish::AndClear);
    let mut chain = ChainVerifier::new(expected, depth);
    while chain.head().seq < last {
        let seq = chain.head().seq;
        let page = client.events_after(seq).await?;
        if page.is_empty() {
            bail!(StoreError::damaged(seq + 1, format!("it is missing; the log ended at {last}")));
        }
        for event in page {
            if chain.head().seq < last {
                chain.push(&LogEntry::from(event), |_| Ok(()))?;
            }
        }
        drop(chain.take_audit_rows());
        bar.set_position(chain.head().seq);
    }
    Ok(chain.finish()?)
}

fn as_json(Verdict { head, findings, audit_rows }: &Verdict) -> Value {
    let mut result = json!({
        "verified": true, "seq": head.seq, "hash": head.hash,
        "cycles": findings.cycles, "preemptions": findings.preemptions, "audit_rows": audit_rows,
    });
    if let Some(Choices { proven, cheaper_set, out_of_budget, unproven }) = &findings.choices {
        let entry = |proof: &Proof| {
            let choice = ChoiceProof::from(proof.clone());
            json!({"claim": proof.claim, "seq": proof.seq, "choice": choice})
        };
        result["choices"] = json!({
            "proven": proven, "cheaper_set": cheaper_set, "out_of_budget": out_of_budget,
            "unproven": unproven.iter().map(entry).collect::<Value>(),
        });
    }
    result
}

fn show(
    Verdict { head: Head { seq, hash }, findings, audit_rows }: &Verdict,
) -> anyhow::Result<()> {
    let Findings { cycles, preemptions, choices, .. } = findings;
    terminal::line(&format!("chain   {seq} events, each hashed to the one before"))?;
    terminal::line(&format!(
        "rules   {cycles} plans with {preemptions} preemptions, none against the rules"
    ))?;
    choices.iter().try_for_each(show_choices)?;
    terminal::line(&match audit_rows {
        Some(rows) => format!("tables  {rows} audit rows, each as the log says"),
        None => "tables  not checked: that takes --database in place of --url".into(),
    })?;
    terminal::line(&format!("head    {seq}:{hash}"))
}

fn show_choices(choices: &Choices) -> anyhow::Result<()> {
    let Choices { proven, cheaper_set, out_of_budget, unproven } = choices;
    terminal::line(&format!(
        "choice  {proven} proven cheapest, {cheaper_set} with a cheaper set, {out_of_budget} out of budget"
    ))?;
    for proof in unproven.iter().take(UNPROVEN_SHOWN) {
        let text = ChoiceProof::from(proof.clone()).text();
        terminal::line(&format!("        claim {}, event {}. {text}", proof.claim, proof.seq))?;
    }
    match unproven.len().saturating_sub(UNPROVEN_SHOWN) {
        0 => Ok(()),
        more => terminal::line(&format!("        and {more} more, which --json lists")),
    }
}
