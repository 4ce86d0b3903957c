//! `evenhand submit --wait` follows an app to its end, and reports on standard error.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Context;

use crate::agent::work_dir;
use crate::api::{AppView, ContainerState, ContainerView};
use crate::cli::commands::audit::why::describe_state;
use crate::client::{Client, Error};
use crate::cluster::{EndCause, Name, WaitReason};
use crate::support::terminal;

const POLL: Duration = Duration::from_millis(250);
/// A cancelled unit has the status of SIGKILL, which is what the units that had started get.
const CANCELLED: u8 = 137;

/// Returns the first status other than 0 among the app's `count` units.
pub async fn for_app(client: &Client, id: &Name, count: u32) -> anyhow::Result<ExitCode> {
    let mut reporter =
        Reporter { client, id, reason: None, live: BTreeMap::new(), ended_ids: BTreeSet::new() };
    let mut is_unreachable = false;
    let ended = loop {
        let began = Instant::now();
        match reporter.catch_up().await {
            Ok(Some(ended)) => break ended,
            Ok(None) => is_unreachable = false,
            Err(error) if !error.downcast_ref().is_some_and(Error::is_transient) => {
                return Err(error);
            }
            Err(_) if is_unreachable => {}
            Err(error) => {
                terminal::eprint_line(&format!("{error}; waiting for it"));
                is_unreachable = true;
            }
        }
        // A large app takes many pages, and is not read without a pause.
        tokio::time::sleep(POLL.max(began.elapsed())).await;
    };
    let results: BTreeMap<_, _> = ended.iter().filter_map(result).collect();
    if results.len() < count as usize {
        terminal::eprint_line(&format!("{id} was cancelled"));
    }
    let mut statuses = (0..count).map(|index| results.get(&index).copied().unwrap_or(CANCELLED));
    Ok(statuses.find(|&status| status != 0).unwrap_or(0).into())
}

/// Returns the index and the exit status of a unit, if this container was its final attempt.
fn result(container: &ContainerView) -> Option<(u32, u8)> {
    let has_run_out = match container.cause? {
        EndCause::Exited => true,
        // It finished between the order to kill it and the kill.
        EndCause::Preempted | EndCause::Drained => container.exit_code == Some(0),
        _ => false,
    };
    let status = container.exit_code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1);
    Some((container.index?, status)).filter(|_| has_run_out && !container.requeued)
}

/// Remembers what has been reported, so that each thing is reported once.
struct Reporter<'a> {
    client: &'a Client,
    id: &'a Name,
    reason: Option<WaitReason>,
    /// The live containers, and whether each is warned.
    live: BTreeMap<Name, bool>,
    ended_ids: BTreeSet<Name>,
}

impl Reporter<'_> {
    /// Returns all its ended containers once the app has finished.
    async fn catch_up(&mut self) -> anyhow::Result<Option<Vec<ContainerView>>> {
        let app = self.client.app(self.id).await?;
        let mut app = app.with_context(|| format!("the service no longer knows {}", self.id))?;
        if app.finished_at.is_some() {
            let ended = self.client.ended_containers(self.id, usize::MAX).await?;
            ended.iter().for_each(|container| self.report(container));
            return Ok(Some(ended));
        }
        self.client.complete(&mut app).await?;
        let present: BTreeSet<_> = app.containers.iter().map(|container| &container.id).collect();
        let gone: Vec<_> = self.live.keys().filter(|id| !present.contains(id)).cloned().collect();
        for id in gone {
            self.client.container(&id).await?.iter().for_each(|container| self.report(container));
        }
        app.containers.iter().for_each(|container| self.report(container));
        self.report_wait_reason(&app).await?;
        Ok(None)
    }

    async fn report_wait_reason(&mut self, app: &AppView) -> Result<(), Error> {
        let waiting = if app.pending_units() > 0 {
            self.client.explain(self.id, 1).await?.0.pop()
        } else {
            None
        };
        if let Some(waiting) = waiting.as_ref().filter(|it| Some(it.reason) != self.reason) {
            terminal::eprint_line(&format!("waiting ({}): {}", waiting.reason, waiting.text));
        }
        self.reason = waiting.map(|waiting| waiting.reason);
        Ok(())
    }

    fn report(&mut self, container: &ContainerView) {
        let ContainerView { id, node, kill_at, .. } = container;
        if self.ended_ids.contains(id) {
            return;
        }
        let paragraph = |message: String| {
            terminal::eprint_line(&format!(
                "unit {}: {message}",
                container.index.unwrap_or_default()
            ));
        };
        let was_warned = self.live.insert(id.clone(), kill_at.is_some());
        if was_warned.is_none() {
            paragraph(format!(
                "placed on {node}, with stdout and stderr in {}",
                self.output(container)
            ));
        }
        if let Some(at) = kill_at.filter(|_| was_warned != Some(true)) {
            paragraph(format!("warned, and to be killed at {at}; see `evenhand why {id}`"));
        }
        if container.state == ContainerState::Ended {
            paragraph(describe_state(container));
            self.live.remove(id);
            self.ended_ids.insert(id.clone());
        }
    }

    /// The service does not know an agent's work directory, but the usual one may be right here.
    fn output(&self, ContainerView { id, node, .. }: &ContainerView) -> String {
        let within = work_dir::output_within(self.id, id);
        match work_dir::usual(node, self.client.address()).filter(|root| root.is_dir()) {
            Some(root) => root.join(within).display().to_string(),
            None => format!("{} under its agent's work directory", within.display()),
        }
    }
}
