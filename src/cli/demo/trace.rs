//! Plays a trace through the HTTP API on the manual clock, then has the checker read the log.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use anyhow::{Context, ensure};
use futures_util::future::try_join_all;
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

use super::nodes::{GPUS_PER_NODE, exchange_heartbeats, node};
use crate::audit::verify::{Findings, LogChecker};
use crate::client::Client;
use crate::cluster::{Event, Settings, Span, Time, WaitReason};
use crate::sim::{self, Node, TraceJob};
use crate::support::terminal;

/// Arrivals and exits are delayed to the next multiple of this, so that they share a cycle.
const STEP: Span = Span::seconds(30);
/// This is well within the limit on how far one call may move the clock.
const LONGEST_SKIP: Span = Span::from_millis(365 * Span::DAY.millis());
const VIOLATIONS_SHOWN: usize = 20;

/// Plays `jobs`, which are in order of arrival, until the last of them has ended.
pub async fn play_trace(client: &Client, jobs: &[TraceJob], nodes: u32) -> anyhow::Result<()> {
    let began = Instant::now();
    let config = sim::queue_for_each_tenant(jobs);
    let tenants = config.queues.len();
    let gpus = GPUS_PER_NODE;
    terminal::heading(&format!(
        "Playing {} jobs of {tenants} tenants on {nodes} nodes of {gpus} GPUs",
        HumanCount(jobs.len() as u64)
    ))?;
    client.configure(&config).await?;
    let played = Player::new(client, jobs, nodes).await?.play().await?;
    let days = played.as_seconds() / Span::DAY.as_seconds();
    let seconds = began.elapsed().as_secs();
    terminal::entry(
        "played",
        &format!("{days:.1} days, to the end of the last job, in {seconds} s"),
    )?;

    let (findings, finished) = check_log(client).await?;
    terminal::entry("jobs", &format!("{} ran to their end", HumanCount(finished)))?;
    show_preemptions(client).await?;
    show_findings(&findings)?;
    ensure!(finished == jobs.len() as u64, "some jobs never finished");
    Ok(())
}

struct Player<'a> {
    client: &'a Client,
    /// The jobs that have not arrived yet.
    jobs: &'a [TraceJob],
    nodes: Vec<Node>,
    /// When the play began: `first_arrival` by the trace's clock, and `start` by the service's.
    first_arrival: Time,
    start: Time,
    now: Time,
    last_change: Time,
    /// Whether the last cycle held a claim back that time alone may release.
    is_claim_delayed: bool,
}

impl<'a> Player<'a> {
    async fn new(client: &'a Client, jobs: &'a [TraceJob], nodes: u32) -> anyhow::Result<Self> {
        let first_arrival = jobs.first().context("there are no jobs to play")?.arrival();
        let now = client.advance(Span::ZERO).await?;
        let mut nodes: Vec<_> = (1..=nodes as usize).map(node).collect();
        // The nodes join one at a time, since their order breaks ties between them.
        for node in &mut nodes {
            exchange_heartbeats(client, node, now).await?;
        }
        Ok(Self {
            client,
            jobs,
            nodes,
            first_arrival,
            start: now,
            now,
            last_change: now,
            is_claim_delayed: false,
        })
    }

    /// Returns how much simulated time it took.
    async fn play(mut self) -> anyhow::Result<Span> {
        let total = self.jobs.len();
        let bar = progress("{bar:40.cyan/blue} {human_pos}/{human_len} jobs submitted, {msg}");
        bar.set_length(total as u64);
        loop {
            self.heartbeat_nodes(|node, now| node.needs_heartbeat(now)).await?;
            self.submit().await?;
            // A kill frees room that a claim is waiting for.
            while self.cycle().await? {}

            bar.set_position((total - self.jobs.len()) as u64);
            let date = (self.first_arrival + (self.now - self.start)).to_string();
            bar.set_message(format!("{date:.16}").replace('T', " "));
            let Some(next) = self.next_time() else { return Ok(self.last_change - self.start) };
            self.now = self.client.advance(next - self.now).await?;
        }
    }

    fn arrival(&self, job: &TraceJob) -> Time {
        self.start + (job.arrival() - self.first_arrival)
    }

    async fn submit(&mut self) -> anyhow::Result<()> {
        while let [job, later @ ..] = self.jobs
            && self.arrival(job) <= self.now
        {
            self.client.submit(&job.id, &job.app(), &job.requests()).await?;
            (self.jobs, self.last_change) = (later, self.now);
        }
        Ok(())
    }

    /// Runs a cycle and has the nodes that it concerns obey. Returns whether any killed.
    async fn cycle(&mut self) -> anyhow::Result<bool> {
        let plan = self.client.plan(false).await?;
        self.is_claim_delayed = plan
            .blocked
            .iter()
            .any(|it| matches!(it.reason, WaitReason::Patience | WaitReason::Backoff));
        let decisions = plan.placements.iter().chain(&plan.claims).chain(&plan.preemptions);
        let named: BTreeSet<_> = decisions.map(|on| &on.node).collect();
        self.heartbeat_nodes(|node, now| named.contains(&node.id) || node.expects_kill(now)).await
    }

    async fn heartbeat_nodes(&mut self, due: impl Fn(&Node, Time) -> bool) -> anyhow::Result<bool> {
        let nodes = self.nodes.iter_mut().filter(|node| due(node, self.now));
        let killed =
            try_join_all(nodes.map(|node| exchange_heartbeats(self.client, node, self.now)))
                .await?;
        if !killed.is_empty() {
            self.last_change = self.now;
        }
        Ok(killed.contains(&true))
    }

    /// Returns the next step at which anything can happen. A change may start a starvation clock,
    /// so time is skipped only once such a clock would have run out, and no claim is delayed.
    fn next_time(&self) -> Option<Time> {
        let timeout = Settings::default().fair_share_timeout;
        if self.is_claim_delayed || !timeout.has_passed(self.last_change, self.now) {
            return Some(self.now + STEP);
        }
        let ends = self.nodes.iter().filter_map(Node::next_event_at);
        let next = ends.chain(self.jobs.first().map(|job| self.arrival(job))).min()?;
        Some(self.now + sim::round_up(next - self.now, STEP).min(LONGEST_SKIP))
    }
}

async fn show_preemptions(client: &Client) -> anyhow::Result<()> {
    let records = client.preemptions(&()).await?;
    let mut outcomes = BTreeMap::new();
    for record in &records {
        *outcomes.entry(record.outcome).or_default() += 1;
    }
    let counts =
        outcomes.iter().map(|(outcome, count)| format!("{} {outcome}", HumanCount(*count)));
    let Some(last) = records.last() else { return terminal::entry("preemptions", "none") };
    let total = HumanCount(records.len() as u64);
    let counts = counts.collect::<Vec<_>>().join(", ");
    terminal::entry("preemptions", &format!("{total}: {counts}"))?;
    terminal::entry("the last one", &last.reason.text)
}

/// Runs the checker over the log, and counts the apps that it shows to have finished.
async fn check_log(client: &Client) -> anyhow::Result<(Findings, u64)> {
    let bar = progress("{spinner} checking the log, {human_pos} events so far");
    let mut judge = LogChecker::new();
    let mut seq = 0;
    let mut finished = 0;
    while let page = client.events_after(seq).await?
        && !page.is_empty()
    {
        for row in page {
            seq = row.seq;
            let event = Event::decode(&row.kind, row.version, row.data.get());
            let event = event.with_context(|| format!("cannot read event {seq}"))?;
            finished += u64::from(matches!(event, Event::AppFinished(_)));
            judge.push(row.at, event)?;
            judge.audit_rows.clear();
        }
        bar.set_position(seq);
    }
    judge.flush()?;
    Ok((judge.findings, finished))
}

fn show_findings(findings: &Findings) -> anyhow::Result<()> {
    let cycles = HumanCount(findings.cycles);
    let events = HumanCount(findings.events);
    let count = findings.violations.len();
    terminal::entry(
        "checker",
        &format!("{count} violations in {cycles} cycles and {events} events"),
    )?;
    for violation in findings.violations.iter().take(VIOLATIONS_SHOWN) {
        terminal::entry("violation", &violation.to_string())?;
    }
    ensure!(count == 0, "the checker found {count} violations of the rules");
    Ok(())
}

/// The bar is drawn on standard error, if that is a terminal.
fn progress(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("  {template}"));
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    bar.with_style(style.expect("the template is valid"))
}
