//! `evenhand preemptions`.

use std::fmt::Display;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use console::style;
use serde::Serialize;

use super::follow::Watch;
use crate::cli::remote::{Remote, ago};
use crate::client::Client;
use crate::cluster::{Name, Outcome, Preemption, ReasonKind, Span, Time, Words};
use crate::sim::parse_date;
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

#[derive(Clone, clap::Args, Serialize)]
#[command(next_help_heading = "Filters")]
pub struct Filter {
    /// The victim's app
    #[arg(long)]
    app: Option<Name>,
    /// The victim's queue, or any queue above it
    #[arg(long)]
    queue: Option<Name>,
    /// The user of the victim's app
    #[arg(long)]
    user: Option<Name>,
    /// The victim itself
    #[arg(long)]
    container: Option<Name>,
    /// The node that it ran on
    #[arg(long)]
    node: Option<Name>,
    /// The app that the room was taken for
    #[arg(long, value_name = "APP")]
    claimant_app: Option<Name>,
    /// That app's queue, or any queue above it
    #[arg(long, value_name = "QUEUE")]
    claimant_queue: Option<Name>,
    /// The guarantee that the claimant was denied
    #[arg(long, value_parser = word::<ReasonKind>())]
    kind: Option<ReasonKind>,
    /// Where the preemption stands
    #[arg(long, value_parser = word::<Outcome>())]
    pub outcome: Option<Outcome>,
    /// Decided at this date or time, or later. UTC unless it has an offset
    #[arg(long, value_name = "TIME", value_parser = parse_date)]
    from: Option<Time>,
    /// Decided before this date or time
    #[arg(long, value_name = "TIME", value_parser = parse_date)]
    to: Option<Time>,
}

impl Filter {
    pub fn with_outcome(&self, outcome: Option<Outcome>) -> Self {
        Self { outcome, ..self.clone() }
    }
}

fn word<T: Words + Copy + Display + Send + Sync>() -> impl TypedValueParser<Value = T> {
    // Without its `string` feature, clap takes only words that live for good.
    let words = T::ALL.iter().map(|word| &*word.to_string().leak());
    PossibleValuesParser::new(words).map(|text| {
        *T::ALL.iter().find(|word| word.to_string() == text).expect("it is one of the words")
    })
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
        terminal::aside("No preemption matches.");
    }
    records.iter().try_for_each(|record| terminal::line(&summary(record.decided_at, record)))
}

async fn keep_printing(
    client: Client,
    filter: Filter,
    backlog: usize,
    json: bool,
) -> anyhow::Result<()> {
    let (mut watch, mut news) = Watch::begin(client, filter, backlog).await?;
    loop {
        for record in &news {
            let changed_at = record.history.last().map_or(record.decided_at, |step| step.at);
            if json {
                terminal::json(record)
            } else {
                terminal::line(&summary(changed_at, record))
            }?;
        }
        tokio::select! {
            next = watch.next() => news = next?,
            () = terminal::closed() => return Ok(()),
        }
    }
}

/// One line, with the columns of fixed width first.
pub fn summary(at: Time, record: &Preemption) -> String {
    let Preemption { id, outcome, node, victim, claimant, .. } = record;
    let outcome = match outcome {
        Outcome::Warned | Outcome::Killing => style(outcome).yellow(),
        Outcome::Killed | Outcome::Stuck | Outcome::Lost => style(outcome).red(),
        Outcome::Released | Outcome::Spared => style(outcome).green(),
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
