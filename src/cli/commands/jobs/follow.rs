//! `evenhand submit --wait` follows an app to its end, and reports on standard error.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;
use std::time::Instant;

use super::outcome::Outcome;
use super::output::Echo;
use super::poll;
use super::wait_news::WaitNews;
use crate::api::{AppView, ContainerState, ContainerView};
use crate::cli::commands::audit::why::describe_state;
use crate::cli::results;
use crate::client::{Client, Error};
use crate::cluster::{EndCause, Name, RequestSpec, WaitReason};
use crate::support::terminal;

/// Of more copies than this, only those that are in trouble get a line.
const FEW_COPIES: u32 = 8;

/// Returns the exit status of the app, which has this one request.
pub async fn for_app(
    client: &Client,
    id: &Name,
    request: &RequestSpec,
) -> anyhow::Result<ExitCode> {
    let mut reporter = Reporter {
        client,
        id,
        news: WaitNews::default(),
        echo: Echo::for_copies(request.count),
        is_terse: request.count > FEW_COPIES,
        live: BTreeMap::new(),
        ended_ids: BTreeSet::new(),
    };
    let (app, ended) = poll::until(async || reporter.catch_up().await).await?;
    let outcome = Outcome::of(app.result, &ended, request.min_count);
    terminal::eprint_line(&outcome.summary(&app));
    Ok(outcome.status().into())
}

/// Remembers what has been reported, so that each thing is reported once.
struct Reporter<'a> {
    client: &'a Client,
    id: &'a Name,
    news: WaitNews,
    echo: Echo,
    is_terse: bool,
    /// The live containers, and whether each is warned.
    live: BTreeMap<Name, bool>,
    ended_ids: BTreeSet<Name>,
}

impl Reporter<'_> {
    /// Returns the app and all its containers, once it has ended.
    async fn catch_up(&mut self) -> anyhow::Result<Option<(AppView, Vec<ContainerView>)>> {
        let mut app = poll::known_app(self.client, self.id).await?;
        if poll::has_ended(&app) {
            let ended = self.client.ended_containers(self.id, usize::MAX).await?;
            self.report_all(&ended).await?;
            return Ok(Some((app, ended)));
        }
        self.client.complete(&mut app).await?;
        let present: BTreeSet<_> = app.containers.iter().map(|container| &container.id).collect();
        let gone: Vec<_> = self.live.keys().filter(|id| !present.contains(id)).cloned().collect();
        for id in gone {
            self.report_all(self.client.container(&id).await?.as_slice()).await?;
        }
        self.report_all(&app.containers).await?;
        self.report_wait_reason(&app).await?;
        Ok(None)
    }

    async fn report_wait_reason(&mut self, app: &AppView) -> Result<(), Error> {
        // An array that is at work waits for its own copies, which is no news.
        let is_at_work = self.is_terse && !self.live.is_empty();
        let waiting = if app.pending_units() > 0 && !is_at_work {
            self.client.explain(self.id, 1).await?.0.pop()
        } else {
            None
        };
        match waiting.filter(|it| !self.is_terse || it.reason != WaitReason::NextCycle) {
            Some(waiting) if self.news.is_news(&waiting, Instant::now()) => {
                terminal::eprint_line(&format!("waiting ({}): {}", waiting.reason, waiting.text));
            }
            Some(_) => {}
            None => self.news = WaitNews::default(),
        }
        Ok(())
    }

    async fn report_all(&mut self, containers: &[ContainerView]) -> anyhow::Result<()> {
        for container in containers {
            self.report(container).await?;
        }
        Ok(())
    }

    async fn report(&mut self, container: &ContainerView) -> anyhow::Result<()> {
        let ContainerView { id, node, kill_at, .. } = container;
        if self.ended_ids.contains(id) {
            return Ok(());
        }
        let paragraph = |message: String| {
            terminal::eprint_line(&format!(
                "unit {}: {message}",
                container.index.unwrap_or_default()
            ));
        };
        let was_warned = self.live.insert(id.clone(), kill_at.is_some());
        if was_warned.is_none() && !self.is_terse {
            paragraph(format!("placed on {node}"));
        }
        if let Some(at) = kill_at.filter(|_| was_warned != Some(true)) {
            let why = match container.cause {
                Some(EndCause::TimeLimit) => " at its time limit",
                Some(EndCause::Gang) => " as its gang is stopping",
                Some(EndCause::AppFinished) => " as it is cancelled",
                Some(EndCause::Drained) => " as its node is being drained",
                _ => "",
            };
            paragraph(format!("warned{why}, and to be killed at {at}; see `evenhand why {id}`"));
        }
        self.echo.show(self.client, container).await?;
        if container.state == ContainerState::Ended {
            if !self.is_terse || results::is_setback(container) {
                paragraph(describe_state(container));
            }
            self.live.remove(id);
            self.ended_ids.insert(id.clone());
        }
        Ok(())
    }
}
