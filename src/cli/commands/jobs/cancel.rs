//! `evenhand cancel` finishes apps, which warns and then kills what they run.

use std::cmp::Reverse;

use super::poll::known_app;
use crate::api::AppView;
use crate::cli::remote::Connection;
use crate::cluster::Name;
use crate::support::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Their ids, as `submit` and `apps` print them
    #[arg(required = true, value_name = "APP")]
    apps: Vec<Name>,
    /// Kill at once, without the warning signal and the queue's grace
    #[arg(long)]
    now: bool,
    #[command(flatten)]
    service: Connection,
}

pub async fn run(Args { apps: ids, now, service }: Args) -> anyhow::Result<()> {
    let client = service.client()?;
    // All are looked up first, so that a mistyped id cancels nothing.
    let mut apps = Vec::new();
    for id in ids {
        apps.push(known_app(&client, &id).await?);
    }
    // And all are cancelled before any is printed, since a closed pipe ends the program. The latest
    // goes first, as it may be waiting for an earlier one to end.
    let mut latest_first: Vec<_> = apps.iter().filter(|app| is_stoppable(app, now)).collect();
    latest_first.sort_by_key(|app| Reverse(app.registered_at));
    for app in latest_first {
        client.finish_app(&app.id, !now).await?;
    }
    apps.iter().try_for_each(|app| terminal::line(&outcome(app, now)))
}

/// `--now` also ends the grace of an app that was cancelled before.
fn is_stoppable(app: &AppView, now: bool) -> bool {
    app.finished_at.is_none() || (now && app.container_count() > 0)
}

fn outcome(app: &AppView, now: bool) -> String {
    match app.container_count() {
        _ if !is_stoppable(app, now) => format!("{} had finished already", app.id),
        1.. if !now => format!("{} is cancelled; what it runs has its grace to clean up", app.id),
        _ => format!("{} is cancelled", app.id),
    }
}
