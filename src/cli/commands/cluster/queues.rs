//! `evenhand queues` shows the tree of queues, with usage against fair share.

use std::collections::BTreeSet;

use console::style;

use crate::api::{At, QueueView};
use crate::cli::remote::{Remote, parse_at, warn_if_stale};
use crate::cli::tree;
use crate::cluster::{Name, Totals};
use crate::support::quantity::amount;
use crate::support::terminal;

const BAR_WIDTH: usize = 24;

#[derive(clap::Args)]
pub struct Args {
    /// As they were just after this event, or at this time
    #[arg(long, value_name = "SEQ|TIME", value_parser = parse_at)]
    at: Option<At>,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(Args { at, remote }: Args) -> anyhow::Result<()> {
    let client = remote.client()?;
    let queues = client.queues(at).await?;
    if at.is_none() {
        warn_if_stale(&client).await;
    }
    if remote.json {
        return terminal::json(&queues);
    }
    let tree = tree::draw(queues.iter().map(|queue| (&*queue.name, queue)));
    let resources: BTreeSet<_> = queues.iter().flat_map(resources_of).collect();
    if resources.is_empty() {
        terminal::title("No node has joined, so there is nothing to share")?;
        let rows = tree.into_iter().map(|(label, queue)| [label, badges(queue)]);
        return terminal::table(["QUEUE", ""], rows);
    }
    for resource in resources {
        terminal::title(resource)?;
        show_resource(resource, &tree)?;
        terminal::blank_line()?;
    }
    let within = terminal::bar(1, 1, 1);
    let beyond = terminal::bar(1, 0, 1);
    let unused = terminal::bar(0, 1, 1);
    terminal::line(&format!(
        "  {within} within its share   {beyond} beyond it   {unused} share unused"
    ))
}

/// Returns the resources that a queue uses, wants or could have.
fn resources_of(queue: &QueueView) -> impl Iterator<Item = &Name> {
    let wanted = queue.usage.iter().chain(&queue.pending).filter(|(_, amount)| **amount > 0);
    let offered = queue.steady_share.iter().filter(|(_, share)| **share > 0.0);
    wanted.map(|(name, _)| name).chain(offered.map(|(name, _)| name))
}

fn show_resource(resource: &str, tree: &[(String, &QueueView)]) -> anyhow::Result<()> {
    let of = |totals: &Totals| totals.get(resource).copied().unwrap_or_default() as f64;
    let share = |queue: &QueueView| queue.fair_share.get(resource).copied().unwrap_or_default();
    let most = tree.iter().map(|(_, it)| of(&it.usage).max(share(it))).fold(1.0, f64::max);
    // Cells are rounded up, so that a little never looks like nothing.
    let cells = |value: f64| (value / most * BAR_WIDTH as f64).ceil() as usize;
    let text = |value: f64| if value > 0.0 { amount(resource, value) } else { "-".into() };
    let row = |(label, queue): &(String, &QueueView)| {
        let used = of(&queue.usage);
        let share = share(queue);
        let pending = of(&queue.pending);
        let bar = terminal::bar(cells(used), cells(share), BAR_WIDTH);
        [label.clone(), bar, text(used), text(share), text(pending), badges(queue)]
    };
    terminal::table(["QUEUE", "", "USED", "FAIR SHARE", "PENDING", ""], tree.iter().map(row))
}

fn badges(queue: &QueueView) -> String {
    let starved = queue.starved.then(|| style("starved").red().bold().to_string());
    let protected = (!queue.settings.preemptable).then(|| style("protected").blue().to_string());
    starved.into_iter().chain(protected).collect::<Vec<_>>().join(", ")
}
