//! `evenhand usage` shows what users, queues or days have used.

use crate::api::{Usage, UsageGroup, UsageGroupBy, UsageReport};
use crate::audit::report::usage_csv;
use crate::cli::filters::WorkFilter;
use crate::cli::remote::Remote;
use crate::cluster::{MEMORY, Name};
use crate::support::{quantity, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// Give a row for each of these
    #[arg(long, value_enum, default_value_t, value_name = "WHAT")]
    group_by: UsageGroupBy,
    /// Print CSV, with every digit
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    filter: WorkFilter,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(Args { group_by, csv, mut filter, remote }: Args) -> anyhow::Result<()> {
    filter.resolve();
    let report = remote.client()?.usage(&filter, group_by).await?;
    if remote.json {
        terminal::json(&report)
    } else if csv {
        terminal::line(usage_csv(&report).trim_end())
    } else {
        show(&report)
    }
}

fn show(report: &UsageReport) -> anyhow::Result<()> {
    let UsageReport { from, to, group_by, totals, groups } = report;
    let from = from.map_or("the start of the log".into(), |from| from.to_string());
    terminal::title(&format!("Usage from {from} to {to}"))?;
    if groups.is_empty() {
        return terminal::line("  Nothing ran, and no job finished.");
    }
    let resources = Vec::from_iter(totals.resources());
    let mut header = vec![group_by.to_string().to_uppercase()];
    header.extend(resources.iter().flat_map(|name| [heading(name), "LOST".into()]));
    header.extend(["STARTED", "SUCCEEDED", "FAILED", "CANCELLED", "MEAN WAIT"].map(String::from));
    let rows =
        groups.iter().map(|UsageGroup { key, usage }| (key.as_deref().unwrap_or("-"), usage));
    let rows = rows.chain([("total", totals)]).map(|(key, usage)| row(key, usage, &resources));
    terminal::columns(header, rows)
}

fn heading(resource: &str) -> String {
    format!("{}-HOURS", if resource == MEMORY { "GiB".into() } else { resource.to_uppercase() })
}

fn row(key: &str, usage: &Usage, resources: &[&Name]) -> Vec<String> {
    let hours = |name: &&Name| usage.hours_of(name).map(|hours| quantity::hours(name, hours));
    let mut cells = vec![key.to_owned()];
    cells.extend(resources.iter().flat_map(hours));
    cells.extend(usage.jobs().map(|count| count.to_string()));
    cells.push(usage.mean_wait().map_or("-".into(), quantity::duration));
    cells
}
