//! `evenhand apps` lists the apps, with what they run and wait for.

use crate::api::{AppState, AppView, GangState, GangView};
use crate::cli::remote::Remote;
use crate::support::quantity;
use crate::support::terminal;

/// How many finished apps `--all` adds.
const LATEST: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// Begin with the latest 100 finished apps
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(Args { all, remote }: Args) -> anyhow::Result<()> {
    let client = remote.client()?;
    let mut apps = client.finished_apps(if all { LATEST } else { 0 }).await?;
    apps.extend(client.unfinished_apps().await?);
    if remote.json {
        for app in &mut apps {
            client.complete(app).await?;
        }
        return terminal::json(&apps);
    }
    let header = [
        "APP",
        "QUEUE",
        "USER",
        "STATE",
        "RUNNING",
        "PENDING",
        "USING",
        "SUBMITTED",
        "PRIORITY",
        "LIMIT",
        "GANG",
    ];
    terminal::table(header, apps.iter().map(row))
}

fn row(app: &AppView) -> [String; 11] {
    let state = match app.state {
        AppState::Held => "held",
        AppState::Finished => "finished",
        _ if app.container_count() > 0 => "running",
        _ if app.pending_units() > 0 => "waiting",
        _ => "idle",
    };
    let limit = app.requests.iter().filter_map(|request| request.effective_time_limit).max();
    [
        app.id.to_string(),
        app.queue.to_string(),
        app.user.as_deref().unwrap_or("-").into(),
        state.into(),
        app.container_count().to_string(),
        app.pending_units().to_string(),
        quantity::totals(&app.usage),
        app.registered_at.to_string(),
        app.priority.to_string(),
        limit.map_or("-".into(), |limit| limit.to_string()),
        app.gang.as_ref().map_or("-".into(), gang),
    ]
}

fn gang(gang: &GangView) -> String {
    let state = match gang.state {
        GangState::Pending if gang.claimed => "claimed",
        GangState::Pending if gang.reserved => "reserved",
        GangState::Pending => "pending",
        GangState::Running => "running",
        GangState::Stopping => "stopping",
        GangState::Ended => "ended",
    };
    format!("{} {state}", gang.members)
}
