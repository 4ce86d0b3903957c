//! `evenhand preemptions` lists preemptions, or follows them as they happen.

use console::style;

use super::filter::Filter;
use super::follow::Watch;
use crate::cli::remote::{Remote, ago};
use crate::client::Client;
use crate::cluster::{Outcome, Preemption, Span, Time};
use crate::support::quantity;
use crate::support::terminal;

/// How many earlier records `--follow` begins with.
const BACKLOG: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// Only the latest so many [default: all, or 10 with --follow]
    #[arg(long, short = 'n', value_name = "COUNT")]
    limit: Option<usize>,
    /// Keep printing new preemptions, and changes of outcome
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    filter: Filter,
    /// Decided within this long before now, such as 2h
    #[arg(long, value_name = "DURATION", conflicts_with = "from", help_heading = "Filters")]
    since: Option<Span>,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(Args { limit, follow, mut filter, since, remote }: Args) -> anyhow::Result<()> {
    let client = remote.client()?;
    filter.from = filter.from.or(since.map(ago));
    if follow {
        return keep_printing(client, filter, limit.unwrap_or(BACKLOG), remote.json).await;
    }
    let records = client.latest_preemptions(limit.unwrap_or(usize::MAX), &filter).await?;
    if remote.json {
        return terminal::json(&records);
    }
    if records.is_empty() {
        terminal::eprint_line("No preemption matches.");
    }
    records.iter().try_for_each(|record| terminal::line(&summary(record.decided_at, record)))
}

async fn keep_printing(
    client: Client,
    filter: Filter,
    backlog: usize,
    json: bool,
) -> anyhow::Result<()> {
    let (mut watch, mut updates) = Watch::begin(client, filter, backlog).await?;
    loop {
        for record in &updates {
            let changed_at = record.history.last().map_or(record.decided_at, |step| step.at);
            if json {
                terminal::json(record)
            } else {
                terminal::line(&summary(changed_at, record))
            }?;
        }
        tokio::select! {
            next = watch.next() => updates = next?,
            () = terminal::closed() => return Ok(()),
        }
    }
}

/// Formats a record as one line, with the columns of fixed width first.
pub fn summary(at: Time, record: &Preemption) -> String {
    let Preemption { id, outcome, node, victim, claimant, .. } = record;
    let outcome = match outcome {
        Outcome::Warned | Outcome::Killing | Outcome::Released => style(outcome).yellow(),
        Outcome::Killed | Outcome::Stuck | Outcome::Lost => style(outcome).red(),
        Outcome::Spared => style(outcome).green(),
        Outcome::Unrecognized(_) => style(outcome),
    };
    format!(
        "{at}  {outcome:8}  {}  {} of {} in {} on {node}, for {} in {}",
        style(id).dim(),
        quantity::resources(&victim.resources),
        style(&victim.app).bold(),
        victim.queue,
        style(&claimant.app).bold(),
        claimant.queue,
    )
}
