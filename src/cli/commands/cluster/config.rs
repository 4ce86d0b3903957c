//! `evenhand config` checks a configuration file, or applies it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use console::style;
use serde::Serialize;
use serde_json::{Value, json};

use crate::api::AbsentResource;
use crate::cli::remote::Remote;
use crate::cli::{config_file, tree};
use crate::client::{Client, WhatIf};
use crate::cluster::{Bound, Bounds, Config, Settings};
use crate::support::quantity;
use crate::support::quantity::counted;
use crate::support::terminal;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Validate a file and show its queues. With --url, also check that every app keeps its leaf
    Check(Args),
    /// Replace the service's configuration with a file, and say what changed
    Apply(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// A configuration in TOML, or a YARN scheduler's XML
    file: PathBuf,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(action: Action) -> anyhow::Result<()> {
    match action {
        Action::Check(args) => check(args).await,
        Action::Apply(args) => apply(args).await,
    }
}

async fn check(Args { file, remote }: Args) -> anyhow::Result<()> {
    let config = config_file::read(&file, None)?;
    let queues = config.tree()?;
    let asks_service = remote.given_url().is_some();
    let mut warnings = Vec::new();
    if asks_service {
        let client = remote.client()?;
        client.dry_run(&WhatIf { config: Some(&config), ..WhatIf::default() }).await?;
        warnings = warn(&client, &file, &config).await?;
    }
    if remote.json {
        let checked = json!({"config": config, "queues": queues, "asked": asks_service, "warnings": warnings});
        return terminal::json(&checked);
    }
    let count = counted(queues.len() as u32, "queue");
    terminal::title(&format!("{} is valid, and has {count}", file.display()))?;
    let tree = tree::draw(queues.iter().map(|(name, it)| (&**name, (it, config.is_stopped(name)))));
    let header = ["QUEUE", "WEIGHT", "MIN", "MAX", "STARVES UNDER", "GRACE", "TIME LIMIT", ""];
    terminal::table(
        header,
        tree.into_iter().map(|(label, (it, is_stopped))| row(label, it, is_stopped)),
    )?;
    terminal::blank_line()?;
    terminal::line(if asks_service {
        "Every app on the service would keep its leaf."
    } else {
        "No service was asked. With --url, one says whether its apps keep their leaves."
    })
}

/// Says on standard error which resources of the file no node has.
async fn warn(
    client: &Client,
    file: &Path,
    config: &Config,
) -> anyhow::Result<Vec<AbsentResource>> {
    let warnings = client.absent_resources(config).await?;
    warnings
        .iter()
        .for_each(|it| terminal::eprint_line(&format!("{}: {}", file.display(), it.text)));
    Ok(warnings)
}

fn row(label: String, settings: &Settings, is_stopped: bool) -> [String; 8] {
    let Settings { weight, min, max, grace, min_runtime, .. } = settings;
    let threshold = quantity::number(settings.fair_share_threshold * 100.0);
    let starves =
        settings.fair_share_timeout.0.map(|timeout| format!("{threshold}% for {timeout}"));
    let protection = if !settings.preemptable {
        style("protected").blue().to_string()
    } else if min_runtime.millis() > 0 {
        format!("safe for {min_runtime}")
    } else {
        String::new()
    };
    let stopped = if is_stopped { " stopped" } else { "" };
    let remarks = format!("{protection}{stopped}").trim_start().into();
    let starves = starves.unwrap_or("never".into());
    let (grace, limits) = (grace.to_string(), time_limits(settings));
    [label, weight.to_string(), bounds(min), bounds(max), starves, grace, limits, remarks]
}

fn time_limits(settings: &Settings) -> String {
    match (settings.implied_time_limit(), settings.max_time_limit.0) {
        (None, _) => "-".into(),
        (Some(implied), None) => format!("{implied} by default"),
        (Some(implied), Some(max)) => format!("{implied} by default, {max} at most"),
    }
}

fn bounds(Bounds(bounds): &Bounds) -> String {
    let parts = bounds.iter().map(|(resource, bound)| match bound {
        Bound::Amount(amount) => quantity::amount(resource, *amount as f64),
        Bound::Percent(percent) => format!("{percent}% of {resource}"),
    });
    if bounds.is_empty() { "-".into() } else { parts.collect::<Vec<_>>().join(", ") }
}

async fn apply(Args { file, remote }: Args) -> anyhow::Result<()> {
    let config = config_file::read(&file, None)?;
    let client = remote.client()?;
    let (old, mut version) = client.config().await?;
    let warnings = warn(&client, &file, &config).await?;
    let mut changes = Vec::new();
    if config != old {
        // This replaces only the version that was read, so that the changes shown are those that
        // were made.
        version = client.replace_config(version, &config).await?;
        changes = differences("", &json!(old), &json!(config));
    }
    if remote.json {
        return terminal::json(
            &json!({"version": version, "changes": changes, "warnings": warnings}),
        );
    }
    if changes.is_empty() {
        return terminal::line(&format!("Nothing changed: version {version} has these settings."));
    }
    terminal::title(&format!("Applied {} as version {version}", file.display()))?;
    changes.iter().try_for_each(|Change { setting, before, after }| match (before, after) {
        (Value::Null, _) => terminal::entry("added", &format!("{setting} = {after}")),
        (_, Value::Null) => terminal::entry("removed", &format!("{setting}, which was {before}")),
        _ => terminal::entry("changed", &format!("{setting} from {before} to {after}")),
    })
}

/// Null stands for a setting that is not written.
#[derive(Serialize)]
struct Change {
    setting: String,
    before: Value,
    after: Value,
}

fn differences(path: &str, before: &Value, after: &Value) -> Vec<Change> {
    let below = |key: &String| {
        let dot = if path.is_empty() { "" } else { "." };
        let name = if key.contains('.') { format!("{key:?}") } else { key.clone() };
        differences(&format!("{path}{dot}{name}"), &before[key], &after[key])
    };
    match (before, after) {
        (Value::Object(old), Value::Object(new)) => {
            let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
            keys.into_iter().flat_map(below).collect()
        }
        _ if before == after => Vec::new(),
        _ => vec![Change { setting: path.into(), before: before.clone(), after: after.clone() }],
    }
}
