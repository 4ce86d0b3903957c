//! `evenhand logs` prints what an app's jobs have written.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use anyhow::bail;

use super::tail::{Tail, pass_on, trouble_on_node};
use crate::api::{ContainerState, ContainerView};
use crate::cli::commands::jobs::poll;
use crate::cli::remote::Connection;
use crate::client::Client;
use crate::cluster::Name;
use crate::support::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// The id that `submit` printed
    app: Name,
    /// Only this copy, counted from 0 [default: all, one after another]
    #[arg(long, value_name = "N")]
    index: Option<u32>,
    /// Only this attempt of each copy, counted from 1 [default: all, oldest first]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    attempt: Option<u32>,
    /// Go on printing until the job has ended
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    service: Connection,
}

/// One run of one copy.
struct Attempt {
    container: ContainerView,
    number: u32,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let client = args.service.client()?;
    let mut printer = Printer::default();
    tokio::select! {
        printed = printer.print(&client, &args) => printed?,
        () = terminal::closed() => return Ok(ExitCode::SUCCESS),
    }
    if printer.tails.is_empty() {
        let attempt = args.attempt.map(|it| format!("attempt {it} of ")).unwrap_or_default();
        let copy = args.index.map(|it| format!("copy {it} of ")).unwrap_or_default();
        bail!("{attempt}{copy}{0} has not started; see `evenhand why {0}`", args.app);
    }
    Ok(if printer.unreadable.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The attempts that were asked for, by copy and then by age, and whether they are all over.
async fn attempts(client: &Client, args: &Args) -> anyhow::Result<(Vec<Attempt>, bool)> {
    let mut app = poll::known_app(client, &args.app).await?;
    client.complete(&mut app).await?;
    // A container that ends between the two calls is in both lists, and never in neither.
    let mut containers = client.ended_containers(&args.app, usize::MAX).await?;
    let ended: BTreeSet<_> = containers.iter().map(|it| it.id.clone()).collect();
    containers.extend(app.containers.into_iter().filter(|it| !ended.contains(&it.id)));
    containers.retain(|it| args.index.is_none() || it.index == args.index);

    let mut copies = BTreeMap::<_, Vec<_>>::new();
    for container in containers {
        let earlier = copies.entry((container.request.clone(), container.index)).or_default();
        earlier.push(Attempt { container, number: earlier.len() as u32 + 1 });
    }
    let mut attempts: Vec<_> = copies.into_values().flatten().collect();
    attempts.retain(|it| args.attempt.is_none_or(|number| number == it.number));
    let is_last = |it: &Attempt| args.attempt.is_some() || !it.container.requeued;
    let no_more_come =
        app.finished_at.is_some() || args.index.is_some() && attempts.last().is_some_and(is_last);
    let have_ended = attempts.iter().all(|it| it.container.state == ContainerState::Ended);
    Ok((attempts, no_more_come && have_ended))
}

#[derive(Default)]
struct Printer {
    tails: BTreeMap<Name, Tail>,
    /// The ended containers of which no more will be read.
    done: BTreeSet<Name>,
    /// The containers whose last reading failed.
    unreadable: BTreeSet<Name>,
    last_printed: Option<Name>,
}

impl Printer {
    async fn print(&mut self, client: &Client, args: &Args) -> anyhow::Result<()> {
        if !self.catch_up(client, args).await? && args.follow {
            poll::until(async || Ok(self.catch_up(client, args).await?.then_some(()))).await?;
        }
        Ok(())
    }

    /// Returns whether nothing more can come.
    async fn catch_up(&mut self, client: &Client, args: &Args) -> anyhow::Result<bool> {
        let (attempts, is_over) = attempts(client, args).await?;
        for attempt in &attempts {
            if !self.done.contains(&attempt.container.id) {
                self.print_attempt(client, attempt, attempts.len() > 1).await?;
            }
        }
        Ok(is_over)
    }

    /// Headings go to standard error, so that standard output is the job's alone.
    async fn print_attempt(
        &mut self,
        client: &Client,
        Attempt { container, number }: &Attempt,
        needs_heading: bool,
    ) -> anyhow::Result<()> {
        let ContainerView { id, node, index, state, .. } = container;
        let show = |stream, bytes: &[u8]| {
            if self.last_printed.replace(id.clone()).as_ref() != Some(id) && needs_heading {
                let copy = index.map_or(id.to_string(), |index| format!("copy {index}"));
                terminal::eprint_line(&format!("==> {copy}, attempt {number}, on {node} <=="));
            }
            pass_on(stream, bytes)
        };
        match self.tails.entry(id.clone()).or_default().catch_up(client, container, show).await {
            Ok(()) => _ = self.unreadable.remove(id),
            Err(error) => {
                let Some(trouble) = trouble_on_node(&error) else { return Err(error) };
                if self.unreadable.insert(id.clone()) {
                    terminal::eprint_line(&format!("error: {trouble}"));
                }
            }
        }
        if *state == ContainerState::Ended {
            self.done.insert(id.clone());
        }
        Ok(())
    }
}
