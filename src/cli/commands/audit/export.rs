//! `evenhand why --export` writes the page of a preemption to a file.

use std::path::Path;

use anyhow::Context;

use crate::client::Client;
use crate::cluster::Preemption;
use crate::support::terminal;

/// Exports `record`, or else the last preemption in which the app `id` was the victim.
pub async fn run(
    client: &Client,
    id: &str,
    record: Option<Preemption>,
    file: &Path,
) -> anyhow::Result<()> {
    let record = match record {
        Some(record) => Some(record),
        None => client.latest_preemptions(1, &[("app", id)]).await?.pop(),
    };
    let Preemption { id, victim, .. } = record
        .with_context(|| format!("{id:?} was never preempted, so it has no case to export"))?;
    let page = client.exported_page(id).await?;
    std::fs::write(file, page).with_context(|| format!("cannot write {}", file.display()))?;
    terminal::line(&format!(
        "Wrote preemption {id}, of {}, to {}",
        victim.container,
        file.display()
    ))
}
