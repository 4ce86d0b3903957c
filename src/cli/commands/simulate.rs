//! `evenhand simulate` runs a recorded workload under one or more configurations.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use serde::Serialize;

use crate::cli::config_file;
use crate::cli::progress::progress_bar;
use crate::cluster::{Config, Resources, Span, limits};
use crate::planner::VictimStrategy;
use crate::sim::fleet::{self, Drain, LabelAssignment, NodeSpec};
use crate::sim::trace::{Format, Reading, SubmitUnit, Trace, log, node_list};
use crate::sim::{
    self, Assumptions, QueueMapping, RunResult, Scenario, Setup, Summary, TraceTime, export, show,
};
use crate::support::input::amounts;
use crate::support::terminal;

const VIOLATIONS_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// A file of jobs, or an Evenhand log as a database URL or a SQLite file
    trace: PathBuf,
    /// How many nodes there are [default for a log: as it had]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=limits::NODES as i64))]
    nodes: Option<u32>,
    /// What each node has, such as memory=256GiB,cpu=64,gpu=8 [default for a log: as it had]
    #[arg(long, value_name = "AMOUNTS", value_parser = amounts::parse)]
    node_size: Option<Resources>,
    /// A CSV file of unequal nodes, with the columns cpu_milli, memory_mib, gpu and model
    #[arg(long, value_name = "FILE", conflicts_with_all = ["nodes", "node_size"])]
    node_list: Option<PathBuf>,
    /// Give the next COUNT nodes a label, or all that lack it. Repeat it for more
    #[arg(long, value_name = "LABEL=VALUE[:COUNT]")]
    node_label: Vec<LabelAssignment>,
    /// Drain a node for a time, as in node-3@2h..6h. Repeat it for more
    #[arg(long, value_name = "NODE@FROM[..TO]")]
    drain: Vec<Drain<TraceTime>>,
    /// TOML or YARN XML. Repeat it to compare [default: a log's own, or a queue for each tenant]
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// [default: told from the trace]
    #[arg(long)]
    format: Option<Format>,
    /// What the numbers in our CSV's column submit are, if they could be either
    #[arg(long, value_name = "UNIT")]
    submit_unit: Option<SubmitUnit>,
    /// Leave out jobs that arrive before this date, or this far into the trace, such as 3d
    #[arg(long, value_name = "TIME")]
    from: Option<TraceTime>,
    /// Leave out jobs that arrive at or after this
    #[arg(long, value_name = "TIME")]
    to: Option<TraceTime>,
    /// Run a cycle at most this often [default: 1s, and more for long traces]
    #[arg(long, value_name = "DURATION")]
    step: Option<Span>,
    /// Have each job save its work this often, unless the trace says [default: never]
    #[arg(long, value_name = "DURATION")]
    checkpoint_every: Option<Span>,
    /// Give each job a time limit of this many times its duration, unless the trace has one
    #[arg(long, value_name = "FACTOR")]
    time_limit_factor: Option<f64>,
    /// How victims are chosen. `youngest` is a baseline that the service never uses
    #[arg(long, default_value = "cheapest", value_parser = ["cheapest", "youngest"])]
    victims: String,

    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
    /// Write the figures and plots as one HTML page
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Write a CSV row for each attempt of each container, under the first configuration
    #[arg(long, value_name = "FILE")]
    timeline: Option<PathBuf>,
    /// Write the jobs that are run, in Evenhand's own CSV
    #[arg(long, value_name = "FILE")]
    save_jobs: Option<PathBuf>,
}

#[derive(Serialize)]
struct Comparison<'a> {
    #[serde(flatten)]
    first: &'a Summary,
    runs: &'a [Summary],
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    args.check_outputs()?;
    let (setup, logged) = args.setup().await?;
    let scenarios = args.scenarios(&setup, logged)?;
    let misfits = scenarios.iter().map(Scenario::check_fit).collect::<anyhow::Result<Vec<_>>>()?;
    BTreeSet::from_iter(misfits.concat()).iter().for_each(note);
    write(&args.save_jobs, || export::jobs(&setup))?;

    let runs = scenarios.iter().map(|it| args.play(it)).collect::<anyhow::Result<Vec<_>>>()?;
    let summaries: Vec<_> = runs.iter().map(RunResult::summary).collect();
    write(&args.timeline, || export::timeline(&runs[0]))?;
    write(&args.report, || show::page(&setup, &runs, &summaries))?;
    let printed = if args.json {
        terminal::json(&Comparison { first: &summaries[0], runs: &summaries })
    } else {
        show::print(&setup, &summaries)
    };
    // A closed pipe must not turn a violation into a quiet end.
    check(&runs).and(printed)
}

impl Args {
    /// Reads the trace and builds the nodes. If the trace is a log, this also returns its
    /// configuration.
    async fn setup(&self) -> anyhow::Result<(Setup, Option<Config>)> {
        let (mut trace, nodes, config) = match log::url(&self.trace, self.format) {
            Some(url) => {
                let bar = progress_bar(0);
                let logged = log::read(&url, |read, all| {
                    bar.set_length(all);
                    bar.set_position(read);
                });
                let logged = logged.await;
                bar.finish_and_clear();
                let log::LoggedWorkload { trace, nodes, config } = logged?;
                (trace, self.nodes(nodes)?, Some(config))
            }
            None => {
                let nodes = self.nodes(Vec::new())?;
                let Self { format, submit_unit, .. } = *self;
                let reading = Reading { format, submit_unit, ..Reading::on(&nodes) };
                (Trace::from_file(&self.trace, &reading)?, nodes, None)
            }
        };
        let on_its_clock = |drain: &Drain<TraceTime>| drain.map(|at| at.counted_from(trace.zero()));
        let drains: Vec<_> = self.drain.iter().map(on_its_clock).collect();
        trace.cut(self.from, self.to)?;
        trace.notes.iter().for_each(note);
        let Self { checkpoint_every, time_limit_factor, .. } = *self;
        let assumptions = Assumptions { checkpoint_every, time_limit_factor };
        Ok((Setup::new(trace, nodes, &drains, self.step, assumptions)?, config))
    }

    fn nodes(&self, logged: Vec<NodeSpec>) -> anyhow::Result<Vec<NodeSpec>> {
        let listed = self.node_list.as_deref().map(node_list::from_file);
        let mut nodes = listed.unwrap_or_else(|| self.sized_nodes(logged))?;
        fleet::label(&mut nodes, &self.node_label)?;
        Ok(nodes)
    }

    /// Builds the nodes from the flags, and takes what those leave open from the `logged` nodes.
    fn sized_nodes(&self, logged: Vec<NodeSpec>) -> anyhow::Result<Vec<NodeSpec>> {
        let mut sorted: Vec<_> = logged.iter().map(|node| node.size.clone()).collect();
        sorted.sort();
        let commonest = sorted.chunk_by(PartialEq::eq).max_by_key(|alike| alike.len());
        let size = self.node_size.as_ref().or(commonest.map(|alike| &alike[0]));
        match (self.nodes.map_or(logged.len(), |count| count as usize), size) {
            (0, _) | (_, None) => {
                bail!("say what the jobs run on, as in --nodes 60 --node-size gpu=8")
            }
            _ if self.nodes.is_none() && self.node_size.is_none() => Ok(logged),
            (count, Some(size)) => {
                let mut models = logged.iter().cloned().cycle();
                let node = |_| NodeSpec { size: size.clone(), ..models.next().unwrap_or_default() };
                Ok((0..count).map(node).collect())
            }
        }
    }

    fn scenarios<'a>(
        &self,
        setup: &'a Setup,
        logged: Option<Config>,
    ) -> anyhow::Result<Vec<Scenario<'a>>> {
        if self.config.is_empty() {
            let (name, config, mapping) = match logged {
                Some(config) => ("the log's configuration", config, QueueMapping::AsRecorded),
                None => (
                    "a queue for each tenant",
                    sim::queue_for_each_tenant(&setup.jobs),
                    QueueMapping::ByRules,
                ),
            };
            return Ok(vec![Scenario::new(setup, name.into(), config, mapping)?]);
        }
        let read = |file: &PathBuf| {
            let config = config_file::read(file, None)?;
            Scenario::new(setup, file.display().to_string(), config, QueueMapping::ByRules)
        };
        self.config.iter().map(read).collect()
    }

    fn play<'a>(&self, scenario: &'a Scenario) -> anyhow::Result<RunResult<'a>> {
        let bar = progress_bar(scenario.setup.jobs.len() as u64);
        bar.set_message(format!("jobs under {}", scenario.name));
        let victims = if self.victims == "youngest" {
            VictimStrategy::Youngest
        } else {
            VictimStrategy::Cheapest
        };
        let outcome = scenario.run(victims, |finished| bar.set_position(finished));
        bar.finish_and_clear();
        outcome
    }

    /// The output paths are checked before the run, which may be long.
    fn check_outputs(&self) -> anyhow::Result<()> {
        let database = self.trace.to_str().and_then(|url| url.strip_prefix("sqlite://"));
        let trace = database.map_or(&*self.trace, Path::new);
        let inputs = self.config.iter().chain(&self.node_list).map(PathBuf::as_path).chain([trace]);
        let mut taken: Vec<_> = inputs.filter_map(|file| file.canonicalize().ok()).collect();
        for file in [&self.save_jobs, &self.timeline, &self.report].into_iter().flatten() {
            let cannot = || format!("cannot write {}", file.display());
            let whole = std::path::absolute(file).with_context(cannot)?;
            ensure!(whole.parent().is_some_and(Path::is_dir), "{}: no such folder", cannot());
            let whole = whole.canonicalize().unwrap_or(whole);
            ensure!(!taken.contains(&whole), "{}: the command names it twice", cannot());
            taken.push(whole);
        }
        Ok(())
    }
}

fn note(note: impl std::fmt::Display) {
    terminal::eprint_line(&format!("note: {note}"));
}

fn write(file: &Option<PathBuf>, text: impl FnOnce() -> String) -> anyhow::Result<()> {
    let Some(file) = file else { return Ok(()) };
    std::fs::write(file, text()).with_context(|| format!("cannot write {}", file.display()))
}

fn check(runs: &[RunResult]) -> anyhow::Result<()> {
    for run in runs {
        for violation in run.violations.iter().take(VIOLATIONS_SHOWN) {
            terminal::eprint_line(&format!("{}: {violation}", run.scenario.name));
        }
    }
    let count: usize = runs.iter().map(|run| run.violations.len()).sum();
    ensure!(count == 0, "the checker found {count} violations of the rules");
    Ok(())
}
