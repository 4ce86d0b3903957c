//! `evenhand why` explains a container, an app or a preemption.

use std::path::PathBuf;

use anyhow::ensure;
use serde::Serialize;

use super::preemptions::summary;
use crate::api::{AppState, AppView, ContainerState, ContainerView, Named};
use crate::cli::remote::{Remote, warn_if_stale};
use crate::cli::results;
use crate::client::{Client, Error};
use crate::cluster::{EndCause, MEMORY, Name, Preemption, ReasonKind};
use crate::explain::{Alternatives, Explanation, sentence};
use crate::support::quantity;
use crate::support::quantity::{counted, duration};
use crate::support::terminal;

/// How many of an app's preemptions, and of its ended containers, are shown.
const LATEST: usize = 5;
/// How many of an app's waiting requests are explained, except in JSON, which has all.
const EXPLAINED: usize = 1_000;
/// Failed units, and the member that stopped a gang, are looked for among so many of an app's latest
/// containers.
const SEARCHED: usize = 10_000;

#[derive(clap::Args)]
pub struct Args {
    /// A container, an app or a preemption, or a pod as NAMESPACE/POD
    id: Name,
    /// Write its last preemption to this file, as a page that needs no access to the service
    #[arg(long, value_name = "FILE", conflicts_with = "json")]
    export: Option<PathBuf>,
    #[command(flatten)]
    remote: Remote,
}

/// Everything that has the given id. An app and a container may share one.
#[derive(Serialize)]
struct Answer {
    container: Option<ContainerView>,
    /// For a container that stopped with its gang, the member that ended first for another cause.
    first_to_end: Option<ContainerView>,
    preemption: Option<Preemption>,
    alternatives: Option<Alternatives>,
    #[serde(flatten)]
    app: Option<AppDetails>,
}

impl Answer {
    fn is_empty(&self) -> bool {
        self.container.is_none() && self.preemption.is_none() && self.app.is_none()
    }
}

#[derive(Serialize)]
struct AppDetails {
    app: AppView,
    waiting: Vec<Explanation>,
    #[serde(skip)]
    all_waiting: usize,
    /// The last container of each unit that failed, the first to end first.
    failed_containers: Vec<ContainerView>,
    ended_containers: Vec<ContainerView>,
    /// The preemptions in which the app was the victim or the claimant.
    preemptions: Vec<Preemption>,
}

pub async fn run(Args { id, export, remote }: Args) -> anyhow::Result<()> {
    let client = remote.client()?;
    let mut answer = query_history(&client, &id, remote.json).await?;
    if answer.is_empty()
        && let Some(Named { container, app }) = client.named(&id).await?
        && let Some(id) = container.or(app)
    {
        answer = query_history(&client, &id, remote.json).await?;
    }
    warn_if_stale(&client).await;
    let Answer { container, first_to_end, preemption, alternatives, app } = &answer;
    ensure!(
        !answer.is_empty(),
        "there is no container, app or preemption {id:?}, or none that you may see"
    );
    if let Some(file) = export {
        return super::export::run(&client, &id, answer.preemption, &file).await;
    }
    if remote.json {
        return terminal::json(&answer);
    }
    if let Some(container) = container {
        show_container(container, first_to_end.as_ref())?;
    }
    if let Some(record) = preemption {
        container.iter().try_for_each(|_| terminal::blank_line())?;
        show_preemption(record, alternatives.as_ref())?;
    }
    if let Some(details) = app {
        if container.is_some() || preemption.is_some() {
            terminal::blank_line()?;
        }
        show_app(details)?;
    }
    Ok(())
}

async fn query_history(client: &Client, id: &str, whole: bool) -> Result<Answer, Error> {
    let (container, app) = tokio::try_join!(client.container(id), client.app(id))?;
    let preemption = match &container {
        Some(container) => last_preemption(client, container).await?,
        None => client.preemption(id).await?,
    };
    let first_to_end = match &container {
        Some(container) => first_to_end(client, container).await?,
        None => None,
    };
    let mut answer = Answer { container, first_to_end, preemption, alternatives: None, app: None };
    if let Some(record) = &answer.preemption {
        // Alternatives need a replay of the log, which a busy service may refuse. The rest is still
        // useful.
        let alternatives = client.alternatives(record.id).await;
        let warn =
            |error: &Error| terminal::eprint_line(&format!("warning: no alternatives: {error}"));
        answer.alternatives = alternatives.inspect_err(warn).ok();
    }
    if let Some(app) = app {
        answer.app = Some(app_details(client, app, whole).await?);
    }
    Ok(answer)
}

/// A container that was spared no longer names its preemption, and a node may use an id again.
async fn last_preemption(
    client: &Client,
    container: &ContainerView,
) -> Result<Option<Preemption>, Error> {
    let last = client.latest_preemptions(1, &[("container", &container.id)]).await?.pop();
    Ok(last.filter(|record| {
        container.preemption == Some(record.id) || record.victim.started_at == container.started_at
    }))
}

/// The members of one attempt of a gang all start at one time.
async fn first_to_end(
    client: &Client,
    container: &ContainerView,
) -> Result<Option<ContainerView>, Error> {
    let (Some(EndCause::Gang), Some(app)) = (container.cause, &container.app) else {
        return Ok(None);
    };
    let mut ended = client.ended_containers(app, SEARCHED).await?;
    ended.retain(|it| {
        let has_finished = it.cause == Some(EndCause::Exited) && it.exit_code == Some(0);
        it.started_at == container.started_at && it.cause != Some(EndCause::Gang) && !has_finished
    });
    Ok(ended.into_iter().min_by_key(|it| it.ended_at))
}

async fn app_details(client: &Client, mut app: AppView, whole: bool) -> Result<AppDetails, Error> {
    if whole {
        client.complete(&mut app).await?;
    }
    let mut preemptions = client.latest_preemptions(LATEST, &[("app", &app.id)]).await?;
    preemptions.extend(client.latest_preemptions(LATEST, &[("claimant_app", &app.id)]).await?);
    preemptions.sort_by_key(|record| record.seq);
    let most = if whole { usize::MAX } else { EXPLAINED };
    let (waiting, all_waiting) = client.explain(&app.id, most).await?;
    let searched = if app.units.failed > 0 { SEARCHED } else { 0 };
    let searched = client.ended_containers(&app.id, searched).await?;
    let failed_containers = results::failures(&searched).into_iter().cloned().collect();
    let ended_containers = client.ended_containers(&app.id, LATEST).await?;
    Ok(AppDetails { app, waiting, all_waiting, failed_containers, ended_containers, preemptions })
}

fn show_container(
    container: &ContainerView,
    first_to_end: Option<&ContainerView>,
) -> anyhow::Result<()> {
    let ContainerView { id, node, started_at, .. } = container;
    let app = container.app.as_ref().map(|app| format!(" of {app}")).unwrap_or_default();
    let queue = container.queue.as_ref().map(|queue| format!(" in {queue}")).unwrap_or_default();
    terminal::title(&format!("Container {id}{app}{queue}"))?;
    let size = quantity::resources(&container.resources);
    terminal::entry("started", &format!("{started_at}, with {size} on {node}"))?;
    if let Some(at) = container.limit_at {
        terminal::entry("time limit", &format!("{}, until {at}", duration(at - *started_at)))?;
    }
    match container.ended_at {
        Some(at) => {
            let ran = duration(at - *started_at);
            terminal::entry("ended", &format!("{at}, after {ran}: {}", describe_state(container)))
        }
        None => terminal::entry("now", &describe_state(container)),
    }?;
    first_to_end.iter().try_for_each(|first @ ContainerView { id, node, .. }| {
        let how = describe_state(first);
        terminal::entry("its gang", &format!("{id} on {node} was the first to fall out: {how}"))
    })
}

/// Says what state a container is in, or how it ended.
pub fn describe_state(container: &ContainerView) -> String {
    let cause = container.cause.map_or("", |cause| match cause {
        EndCause::Exited => "it exited",
        EndCause::Preempted => "it was preempted",
        EndCause::Drained => "its node was drained",
        EndCause::TimeLimit => "it reached its time limit",
        EndCause::MemoryLimit => "it was killed for using more memory than it asked for",
        EndCause::Gang => "it had to stop with its gang",
        EndCause::AppFinished => "its app finished",
        EndCause::Released => "its app released it",
        EndCause::Unknown => "the scheduler could not account for it",
        EndCause::Refused => "its node refused to start it",
        EndCause::Interrupted => "its node interrupted it",
        EndCause::NodeLost => "its node was lost",
        EndCause::StartTimeout => "its node never reported it",
        EndCause::Unrecognized(word) => word.as_str(),
    });
    match container.state {
        ContainerState::Starting => "placed, and not yet reported by its node".into(),
        ContainerState::Running => "running".into(),
        ContainerState::Warned => match (container.cause, container.kill_at) {
            (Some(EndCause::Drained), Some(at)) => {
                format!("running, and warned: its node is being drained, and it has until {at}")
            }
            (Some(EndCause::TimeLimit), Some(at)) => {
                format!("running, and warned: it has reached its time limit, and has until {at}")
            }
            (Some(EndCause::Gang), Some(at)) => {
                format!("running, and warned: its gang is stopping, and it has until {at}")
            }
            (Some(EndCause::AppFinished), Some(at)) => {
                format!("running, and warned: its app is cancelled, and it has until {at}")
            }
            _ => "running, and warned".into(),
        },
        ContainerState::Killing => format!("being killed, because {cause}"),
        ContainerState::Stuck => format!("stuck: it should have been killed, because {cause}"),
        ContainerState::Ended => {
            let code = container.exit_code.map(|code| format!(" (exit code {code})"));
            let requeued = if container.requeued { ", and its unit was requeued" } else { "" };
            let memory = describe_memory(container).unwrap_or_default();
            format!("{cause}{}{requeued}{memory}", code.unwrap_or_default())
        }
        ContainerState::Unrecognized(word) => word.to_string(),
    }
}

fn describe_memory(container: &ContainerView) -> Option<String> {
    let amount = |mebibytes: u64| quantity::amount(MEMORY, mebibytes as f64);
    let peak = amount(container.peak_memory_mb?);
    Some(match container.resources.get(MEMORY) {
        0 => format!("; peak memory {peak}, with none asked for"),
        asked => format!("; peak memory {peak}, of {} asked for", amount(asked)),
    })
}

fn show_preemption(record: &Preemption, alternatives: Option<&Alternatives>) -> anyhow::Result<()> {
    let Preemption { id, node, victim, claimant, .. } = record;
    terminal::title(&format!("Preemption {id}"))?;
    let size = quantity::resources(&victim.resources);
    let ran = duration(record.decided_at - victim.started_at);
    let container = &victim.container;
    let queue = &victim.queue;
    terminal::entry(
        "victim",
        &format!("{container} in {queue}: {size} on {node}, {ran} into its run"),
    )?;
    if let Some(at_stake) = sentence::at_stake(record) {
        terminal::entry("at stake", &at_stake)?;
    }
    terminal::entry("because", &record.reason.text)?;
    terminal::entry("outcome", &sentence::outcome(record))?;
    if victim.gang || claimant.members.is_some() {
        let (victims, claim) = (counted(record.choice.victims, "victim"), record.claim);
        terminal::entry("its claim", &format!("{victims}: evenhand preemptions --claim {claim}"))?;
    }
    if let Some(alternatives) = alternatives {
        terminal::entry("why this one", &alternatives.text)?;
    }

    let starved = record.reason.app.as_ref().unwrap_or(&record.reason.queue);
    let began = if record.reason.kind == ReasonKind::Priority {
        "asked for the room"
    } else {
        "fell short"
    };
    let mut timeline = vec![(record.reason.since, format!("{starved} {began}"))];
    let steps = record.history.iter();
    timeline.extend(steps.map(|step| (step.at, format!("{} (event {})", step.outcome, step.seq))));
    timeline.extend(claimant.granted_at.map(|at| (at, format!("{} got the room", claimant.app))));
    timeline.sort_by_key(|(at, _)| *at);
    timeline.iter().enumerate().try_for_each(|(index, (at, what))| {
        terminal::entry(if index == 0 { "timeline" } else { "" }, &format!("{at}  {what}"))
    })
}

fn show_app(details: &AppDetails) -> anyhow::Result<()> {
    let AppDetails { app, waiting, all_waiting, failed_containers, ended_containers, preemptions } =
        details;
    terminal::title(&format!("App {} in {}", app.id, app.queue))?;
    show_result(app, failed_containers)?;
    if let Some(at) = app.finished_at {
        terminal::entry("finished", &format!("{at}, after {}", duration(at - app.registered_at)))?;
    } else if app.state == AppState::Idle && waiting.is_empty() {
        terminal::entry("idle", "It runs nothing, and asks for nothing.")?;
    } else if app.state == AppState::Active {
        let usage = quantity::totals(&app.usage);
        let share = quantity::portion(&app.fair_share);
        terminal::entry("running", &format!("{usage}, against a fair share of {share}"))?;
    }
    if app.priority != 0 {
        terminal::entry("priority", &app.priority.to_string())?;
    }
    if let Some(gang) = &app.gang {
        let state = gang.state;
        terminal::entry("gang", &format!("{}, {state}", counted(gang.members, "member")))?;
    }
    for Explanation { request, pending, text, .. } in waiting {
        terminal::entry("waiting", &format!("{} of {request}. {text}", counted(*pending, "unit")))?;
    }
    if *all_waiting > waiting.len() {
        let more = counted((all_waiting - waiting.len()) as u32, "more request");
        terminal::entry("waiting", &format!("{more}, which --json explains too."))?;
    }
    let is_told = |it: &ContainerView| {
        (app.units.total() > 1 && !results::is_setback(it))
            || failed_containers.iter().any(|failed| failed.id == it.id)
    };
    for container in ended_containers.iter().filter(|it| !is_told(it)) {
        terminal::entry("ended", &describe_end(container))?;
    }
    if !preemptions.is_empty() {
        terminal::heading("Latest preemptions")?;
    }
    preemptions
        .iter()
        .try_for_each(|it| terminal::line(&format!("  {}", summary(it.decided_at, it))))
}

fn show_result(app: &AppView, failed: &[ContainerView]) -> anyhow::Result<()> {
    match results::verdict(app) {
        Some(verdict) => terminal::entry("result", &verdict)?,
        None if app.units.total() > 0 => terminal::entry("so far", &results::counts(app.units))?,
        None => {}
    }
    for container in failed.iter().take(LATEST) {
        let unit = container.index.filter(|_| app.units.total() > 1);
        let unit = unit.map(|index| format!("unit {index}, ")).unwrap_or_default();
        terminal::entry("failed", &format!("{unit}{}", describe_end(container)))?;
    }
    let others = results::indices(failed.iter().skip(LATEST));
    if others.is_empty() { Ok(()) } else { terminal::entry("failed", &format!("also {others}")) }
}

fn describe_end(container: &ContainerView) -> String {
    format!("{} on {}: {}", container.id, container.node, describe_state(container))
}
