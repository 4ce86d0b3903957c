//! `evenhand plan` shows a dry run of a cycle.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Context;
use serde::Serialize;
use uuid::Uuid;

use crate::api::{At, PlanReply};
use crate::cli::config_file;
use crate::cli::remote::{Remote, parse_at};
use crate::client::WhatIf;
use crate::cluster::{Blocked, Config, Plan, Preemption, ProtectedQueue, Span};
use crate::explain::QueueChange;
use crate::support::quantity;
use crate::support::quantity::{counted, duration};
use crate::support::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// As if this file, in TOML or YARN's XML, were the configuration
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Start from just after this event, or from this time
    #[arg(long, value_name = "SEQ|TIME", value_parser = parse_at)]
    at: Option<At>,
    /// Run the cycle that decided this preemption again, from the state before it and at its time
    #[arg(long, value_name = "PREEMPTION", conflicts_with = "at")]
    before: Option<Uuid>,
    /// As if this much time passed first [default: with --config and no --before, its longest starvation timeout]
    #[arg(long, value_name = "DURATION")]
    advance: Option<Span>,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Serialize)]
struct Forecast {
    advance: Option<Span>,
    #[serde(flatten)]
    reply: PlanReply,
}

pub async fn run(Args { config, at, before, advance: asked, remote }: Args) -> anyhow::Result<()> {
    let config = config.as_deref().map(|file| config_file::read(file, None)).transpose()?;
    // With `--before` the question is about that very moment, so no time passes unasked.
    let timeout = config.as_ref().filter(|_| before.is_none()).map(longest_timeout).transpose()?;
    let advance = asked.or(timeout.flatten());
    let client = remote.client()?;
    let reply = client.dry_run(&WhatIf { config: config.as_ref(), at, before, advance }).await?;
    if remote.json {
        return terminal::json(&Forecast { advance, reply });
    }
    terminal::title(&format!("A dry run for {}. Nothing was changed.", reply.plan.at))?;
    if let Some(by) = advance.filter(|&by| by > Span::ZERO) {
        let why = match asked {
            Some(_) => "",
            None => ", the longest starvation timeout in the file. --advance sets another time",
        };
        terminal::entry("advanced", &format!("by {by}{why}."))?;
    }
    if let Some(id) = before {
        let record = client.preemption(&id.to_string()).await?;
        show_fate(&record.with_context(|| format!("there is no preemption {id}"))?, &reply.plan)?;
    } else if at.is_some() {
        let hint = "What was decided by then stands. --before PREEMPTION decides one again.";
        terminal::entry("rewound", hint)?;
    }
    show_shares(&reply.shares)?;
    show_gang_claims(&reply.plan)?;
    show_victims(&reply.plan.preemptions)?;
    show_advice(&reply.plan)?;
    show_the_rest(&reply.plan)
}

/// A changed share starves nobody until a timeout has passed.
fn longest_timeout(config: &Config) -> anyhow::Result<Option<Span>> {
    let queues = config.tree()?.into_values();
    Ok(queues.flat_map(|it| [it.fair_share_timeout.0, it.min_share_timeout.0]).flatten().max())
}

/// Says whether the victim of a real preemption is one in the dry run too.
fn show_fate(Preemption { victim, .. }: &Preemption, plan: &Plan) -> anyhow::Result<()> {
    let is_taken = plan.preemptions.iter().any(|it| it.victim.container == victim.container);
    let fate = if is_taken { "would still be" } else { "would not be" };
    let (container, app) = (&victim.container, &victim.app);
    terminal::entry("its victim", &format!("{container} of {app} {fate} preempted in this cycle."))
}

fn show_shares(shares: &[QueueChange]) -> anyhow::Result<()> {
    let row = |QueueChange { queue, before, after }: &QueueChange| {
        let old = before.as_ref();
        let new = after.as_ref();
        let [fair, steady, settled] = [
            [old, new].map(|it| it.map(|it| quantity::portion(&it.fair_share))),
            [old, new].map(|it| it.map(|it| quantity::portion(&it.steady_share))),
            [old, new].map(|it| it.map(|it| quantity::totals(&it.settled))),
        ]
        .map(|[old, new]| match (old, new) {
            (Some(old), Some(new)) if old != new => format!("{old} → {new}"),
            (old, new) => new.or(old).unwrap_or_default(),
        });
        let suffix = match (old, new) {
            (None, _) => " (new)",
            (_, None) => " (removed)",
            _ => "",
        };
        [format!("{queue}{suffix}"), fair, steady, settled]
    };
    let moved: Vec<_> = shares.iter().filter(|it| it.before != it.after).map(row).collect();
    if moved.is_empty() {
        return terminal::heading("No queue's share or usage would move");
    }
    terminal::heading(&format!("{} would change", counted(moved.len() as u32, "queue")))?;
    terminal::table(["QUEUE", "FAIR SHARE", "IF ALL WERE ACTIVE", "USAGE"], moved)
}

fn show_gang_claims(Plan { claims, .. }: &Plan) -> anyhow::Result<()> {
    let claims: Vec<_> = claims.iter().filter(|claim| !claim.members.is_empty()).collect();
    if !claims.is_empty() {
        terminal::heading(&format!("{} would claim room", counted(claims.len() as u32, "gang")))?;
    }
    claims.iter().try_for_each(|claim| {
        let members = counted(claim.members.len() as u32, "member");
        let nodes: BTreeSet<_> = claim.members.iter().map(|member| &member.node).collect();
        let nodes = quantity::list(nodes.into_iter().map(|node| node.to_string()));
        terminal::entry("claim", &format!("{members} of {} on {nodes}", claim.app))
    })
}

fn show_victims(records: &[Preemption]) -> anyhow::Result<()> {
    if records.is_empty() {
        return terminal::heading("No container would be preempted");
    }
    terminal::heading(&format!(
        "{} would be preempted",
        counted(records.len() as u32, "container")
    ))?;
    records.iter().try_for_each(|Preemption { victim, reason, decided_at, kill_at, .. }| {
        let container = &victim.container;
        let app = &victim.app;
        let queue = &victim.queue;
        let size = quantity::resources(&victim.resources);
        let ran = duration(*decided_at - victim.started_at);
        let grace = duration(*kill_at - *decided_at);
        let mut facts = format!("{size}, {ran} into its run, {grace} of grace");
        if victim.priority != 0 {
            facts += &format!(", priority {}", victim.priority);
        }
        if victim.gang {
            facts += ", with its gang";
        }
        terminal::entry("victim", &format!("{container} of {app} in {queue}: {facts}"))?;
        terminal::entry("because", &reason.text)
    })
}

fn show_advice(Plan { advice, at, .. }: &Plan) -> anyhow::Result<()> {
    if !advice.is_empty() {
        terminal::heading("But for observe_only")?;
    }
    advice.iter().try_for_each(|advice| crate::cli::commands::audit::advice::show(advice, *at))
}

fn show_the_rest(plan: &Plan) -> anyhow::Result<()> {
    let Plan { placements, blocked, blocked_count, protected, .. } = plan;
    if !placements.is_empty() {
        terminal::heading(&format!(
            "{} would start",
            counted(placements.len() as u32, "container")
        ))?;
    }
    for alike in placements.chunk_by(|one, other| one.app == other.app) {
        terminal::entry("placed", &format!("{} of {}", alike.len(), alike[0].app))?;
    }
    if !blocked.is_empty() {
        let requests = counted(*blocked_count as u32, "starved request");
        terminal::heading(&format!("{requests} would go on waiting"))?;
    }
    for Blocked { app, request, reason } in blocked {
        terminal::entry("blocked", &format!("{request} of {app} ({reason})"))?;
    }
    if *blocked_count > blocked.len() {
        terminal::entry("blocked", &format!("and {} more", blocked_count - blocked.len()))?;
    }
    protected.iter().try_for_each(|ProtectedQueue { queue, excess }| {
        let excess = quantity::portion(excess);
        terminal::entry("protected", &format!("{queue}, {excess} above its fair share"))
    })
}
