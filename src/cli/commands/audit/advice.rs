//! `evenhand advice` lists what would have been preempted while preemption only observes.

use serde::Serialize;

use crate::api::AdviceView;
use crate::cli::remote::{Remote, ago};
use crate::cluster::{Advice, Name, Span, Time, Victim};
use crate::explain::sentence::some_of;
use crate::support::input::date::parse_date;
use crate::support::quantity;
use crate::support::quantity::duration;
use crate::support::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Only the latest so many [default: all]
    #[arg(long, short = 'n', value_name = "COUNT")]
    limit: Option<usize>,
    /// Recorded within this long before now, such as 2h
    #[arg(long, value_name = "DURATION", conflicts_with = "from")]
    since: Option<Span>,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    remote: Remote,
}

#[derive(clap::Args, Serialize)]
struct Filter {
    /// The app that the room would have been taken for
    #[arg(long)]
    app: Option<Name>,
    /// Recorded at this date or time, or later. UTC unless it has an offset
    #[arg(long, value_name = "TIME", value_parser = parse_date)]
    from: Option<Time>,
    /// Recorded before this date or time
    #[arg(long, value_name = "TIME", value_parser = parse_date)]
    to: Option<Time>,
}

pub async fn run(Args { limit, since, mut filter, remote }: Args) -> anyhow::Result<()> {
    filter.from = filter.from.or(since.map(ago));
    let found = remote.client()?.latest_advice(limit.unwrap_or(usize::MAX), &filter).await?;
    if remote.json {
        return terminal::json(&found);
    }
    if found.is_empty() {
        terminal::eprint_line(
            "No advice matches. It is recorded while preemption.observe_only is set.",
        );
    }
    found.iter().try_for_each(|AdviceView { at, advice, .. }| {
        let Advice { app, queue, node, nodes, .. } = advice;
        let nodes = if nodes.is_empty() { node.to_string() } else { some_of(nodes.iter()) };
        terminal::title(&format!("{at}  for {app} in {queue}, on {nodes}"))?;
        show(advice, *at)
    })
}

pub fn show(advice: &Advice, at: Time) -> anyhow::Result<()> {
    for Victim { container, app, queue, resources, started_at, gang, .. } in &advice.victims {
        let size = quantity::resources(resources);
        let ran = duration(at - *started_at);
        let gang = if *gang { ", with its gang" } else { "" };
        let victim = format!("{container} of {app} in {queue}: {size}, {ran} into its run{gang}");
        terminal::entry("would stop", &victim)?;
    }
    terminal::entry("because", &advice.reason.text)
}
