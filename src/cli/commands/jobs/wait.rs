//! `evenhand wait` stays until apps have ended, and says how each did.

use std::process::ExitCode;

use super::outcome::Outcome;
use super::poll;
use crate::cli::remote::Connection;
use crate::client::Client;
use crate::cluster::{AppResult, Name};
use crate::support::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Their ids, as `submit` and `apps` print them
    #[arg(required = true, value_name = "APP")]
    apps: Vec<Name>,
    #[command(flatten)]
    service: Connection,
}

pub async fn run(Args { apps, service }: Args) -> anyhow::Result<ExitCode> {
    let client = service.client()?;
    // All are looked up first, so that a mistyped id is not reported hours later.
    for id in &apps {
        poll::known_app(&client, id).await?;
    }
    let mut ends = Vec::new();
    for id in &apps {
        ends.push(poll::until(async || end_of(&client, id).await).await?);
    }
    // Nothing is printed before the end, since a closed pipe ends the program.
    ends.sort_by_key(|(status, _)| *status == 0);
    ends.iter().try_for_each(|(_, summary)| terminal::line(summary))?;
    Ok(ends[0].0.into())
}

/// The app's exit status and its summary, once it has ended.
async fn end_of(client: &Client, id: &Name) -> anyhow::Result<Option<(u8, String)>> {
    let app = poll::known_app(client, id).await?;
    if !poll::has_ended(&app) {
        return Ok(None);
    }
    let ended = match app.result {
        Some(AppResult::Succeeded) => Vec::new(),
        _ => client.ended_containers(id, usize::MAX).await?,
    };
    // A finished app no longer says which copies were a gang, so the earliest failure counts.
    let outcome = Outcome::of(app.result, &ended, u32::MAX);
    Ok(Some((outcome.status(), outcome.summary(&app))))
}
