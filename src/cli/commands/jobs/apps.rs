//! `evenhand apps` lists the apps, with what they run and wait for, or how they ended.

use std::fmt;

use anyhow::ensure;
use serde::Serialize;

use crate::api::{AppState, AppView, GangState, GangView};
use crate::cli::filters::{WorkFilter, word};
use crate::cli::remote::Remote;
use crate::cli::results;
use crate::client::Client;
use crate::cluster::{AppResult, Name};
use crate::support::quantity;
use crate::support::terminal;

/// How many finished apps `--all` adds.
const LATEST: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// Begin with the latest finished apps
    #[arg(long, conflicts_with_all = ["state", "result"])]
    all: bool,
    /// Only the latest so many finished apps [default: all, or 100 with --all]
    #[arg(long, short = 'n', value_name = "COUNT")]
    limit: Option<usize>,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    remote: Remote,
}

#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Filters")]
struct Filter {
    /// Only the apps in this state
    #[arg(long, value_enum)]
    #[serde(skip)]
    state: Option<State>,
    /// Only the finished apps with this result
    #[arg(long, value_parser = word::<AppResult>())]
    result: Option<AppResult>,
    /// Only the apps that have this text in their id
    #[arg(long, value_name = "TEXT")]
    id_contains: Option<Name>,
    #[command(flatten)]
    #[serde(flatten)]
    work: WorkFilter,
}

/// The API's states say whether an app has a share. These say what it does.
#[derive(Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
enum State {
    Held,
    Waiting,
    Running,
    Idle,
    Finished,
}

impl State {
    fn of(app: &AppView) -> Self {
        match app.state {
            AppState::Held => Self::Held,
            AppState::Finished => Self::Finished,
            _ if app.container_count() > 0 => Self::Running,
            _ if app.pending_units() > 0 => Self::Waiting,
            _ => Self::Idle,
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

pub async fn run(Args { all, limit, mut filter, remote }: Args) -> anyhow::Result<()> {
    let client = remote.client()?;
    filter.work.resolve();
    let mut apps = find(&client, &filter, all, limit).await?;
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
        "ENDED UNITS",
    ];
    terminal::table(header, apps.iter().map(row))
}

async fn find(
    client: &Client,
    filter: &Filter,
    all: bool,
    limit: Option<usize>,
) -> anyhow::Result<Vec<AppView>> {
    if filter.state.map_or(filter.result.is_some(), |state| state == State::Finished) {
        return Ok(client.latest_apps(limit.unwrap_or(usize::MAX), true, filter).await?);
    }
    ensure!(filter.result.is_none(), "--result is for finished apps, and --state is for others");
    ensure!(
        all || limit.is_none(),
        "--limit counts finished apps; add --all, --result or --state finished"
    );
    let finished = if all { limit.unwrap_or(LATEST) } else { 0 };
    let mut apps = client.latest_apps(finished, true, filter).await?;
    if limit.is_none() && apps.len() == LATEST {
        let hint =
            format!("These are the latest {LATEST} finished apps. --state finished lists all.");
        terminal::eprint_line(&hint);
    }
    apps.extend(client.latest_apps(usize::MAX, false, filter).await?);
    apps.retain(|app| filter.state.is_none_or(|state| State::of(app) == state));
    Ok(apps)
}

fn row(app: &AppView) -> [String; 12] {
    let state = app.result.map_or(State::of(app).to_string(), |result| result.to_string());
    let units = Some(results::counts(app.units)).filter(|counts| !counts.is_empty());
    let limit = app.requests.iter().filter_map(|request| request.effective_time_limit).max();
    [
        app.id.to_string(),
        app.queue.to_string(),
        app.user.as_deref().unwrap_or("-").into(),
        state,
        app.container_count().to_string(),
        app.pending_units().to_string(),
        quantity::totals(&app.usage),
        app.registered_at.to_string(),
        app.priority.to_string(),
        limit.map_or("-".into(), |limit| limit.to_string()),
        app.gang.as_ref().map_or("-".into(), gang),
        units.unwrap_or("-".into()),
    ]
}

fn gang(gang: &GangView) -> String {
    let state = match gang.state {
        GangState::Pending if gang.claimed => "claimed",
        GangState::Pending if gang.reserved => "reserved",
        state => state.as_str(),
    };
    format!("{} {state}", gang.members)
}
