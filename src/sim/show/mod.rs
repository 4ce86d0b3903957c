//! Formats the figures of several runs side by side, for a terminal and for an HTML page.

mod html;
mod plots;
mod terminal;

use indicatif::HumanCount;

pub use self::html::page;
pub use self::terminal::print;
use super::figures::{Figures, RecordedFigures, Waits};
use super::{GPU, Setup, Summary};
use crate::cluster::{MEMORY, Name, Portion, Span, VCORES};
use crate::support::quantity;

const NONE: &str = "-";
/// The title of what really happened, where a run has the name of its configuration.
const RECORDED: &str = "as recorded";
const MEDIAN: fn(Waits) -> f64 = |waits| waits.median;
const P95: fn(Waits) -> f64 = |waits| waits.p95;
const LONGEST: fn(Waits) -> f64 = |waits| waits.longest;

/// How one figure is titled and formatted.
struct Metric {
    title: &'static str,
    /// The title for a narrow column.
    short: &'static str,
    show: Show,
    /// How it is shown of what really happened, if a trace can say.
    recorded: Option<fn(&RecordedFigures) -> String>,
}

impl Metric {
    const fn new(title: &'static str, short: &'static str, show: Show) -> Self {
        Self { title, short, show, recorded: None }
    }

    const fn beside(self, recorded: fn(&RecordedFigures) -> String) -> Self {
        Self { recorded: Some(recorded), ..self }
    }

    fn show_recorded(&self, figures: &RecordedFigures) -> String {
        self.recorded.map_or(NONE.into(), |show| show(figures))
    }
}

type Show = fn(&Figures, &Setup) -> String;

const METRICS: [Metric; 12] = [
    Metric::new("Jobs", "Jobs", |it, _| count(it.jobs)).beside(|it| count(it.jobs)),
    Metric::new("Unfinished", "Left", |it, _| count(it.unfinished)),
    Metric::new("Median wait", "Wait", |it, _| wait(it.wait_seconds, MEDIAN))
        .beside(|it| wait(it.wait_seconds, MEDIAN)),
    Metric::new("95th percentile wait", "p95", |it, _| wait(it.wait_seconds, P95))
        .beside(|it| wait(it.wait_seconds, P95)),
    Metric::new("Longest wait", "Longest", |it, _| wait(it.wait_seconds, LONGEST))
        .beside(|it| wait(it.wait_seconds, LONGEST)),
    Metric::new("Time starved", "Starved", |it, _| time(it.starved_seconds)),
    Metric::new("Time below share", "Below", |it, _| time(it.below_share_seconds)),
    Metric::new("Utilization", "Used", utilization),
    Metric::new("Preemptions", "Kills", |it, _| count(it.preemptions))
        .beside(|it| it.preemptions.map_or(NONE.into(), count)),
    Metric::new("Work lost", "Work lost", |it, setup| work(&it.work_lost, setup)),
    Metric::new("Kills that gained nothing", "No gain", |it, _| count(it.kills_for_nothing)),
    Metric::new("Kills whose claimant withdrew", "Withdrew", |it, _| count(it.kills_withdrawn)),
];

/// Each of these is shown only if it is not 0 in some run.
const OPTIONAL_METRICS: [(&str, Show); 10] = [
    ("Victims of pass 1", by_pass::<0>),
    ("Victims of pass 2", by_pass::<1>),
    ("Victims of pass 3", by_pass::<2>),
    ("Reservations", |it, _| count(it.reservations)),
    ("Idle while reserved", |it, setup| work(&it.idle_reserved, setup)),
    ("Containers backfilled", |it, _| count(it.backfilled)),
    ("Claims only advised", |it, _| count(it.advised)),
    ("Containers drained", |it, _| count(it.drained)),
    ("Containers timed out", |it, _| count(it.timed_out)),
    ("Containers stopped with their gang", |it, _| count(it.stopped_with_gang)),
];

/// These are shown if any job is a gang.
const GANG_METRICS: [(&str, Show); 5] = [
    ("Gangs", |it, _| count(it.gangs)),
    ("Gangs that never started", |it, _| count(it.gangs_never_started)),
    ("Median wait of a gang", |it, _| wait(it.gang_wait_seconds, MEDIAN)),
    ("95th percentile wait of a gang", |it, _| wait(it.gang_wait_seconds, P95)),
    ("Longest wait of a gang", |it, _| wait(it.gang_wait_seconds, LONGEST)),
];

/// Names each run, and last what really happened if the trace says.
fn titles(runs: &[Summary]) -> Vec<&str> {
    let recorded = runs[0].total.recorded.as_ref().map(|_| RECORDED);
    runs.iter().map(|run| &*run.config).chain(recorded).collect()
}

/// Returns a row for each figure of a whole run, with a cell for each of the [`titles`].
fn totals(setup: &Setup, runs: &[Summary]) -> Vec<(&'static str, Vec<String>)> {
    let row = |title, show: &dyn Fn(&Summary) -> String| (title, runs.iter().map(show).collect());
    let occurs = |(_, show): &(_, Show)| runs.iter().any(|it| show(&it.total, setup) != count(0));
    let has_gangs = runs.iter().any(|run| run.total.gangs > 0);
    let metrics = METRICS.map(|it| (it.title, it.show)).into_iter();
    let metrics = metrics.chain(OPTIONAL_METRICS.into_iter().filter(occurs));
    let metrics = metrics.chain(GANG_METRICS.into_iter().filter(|_| has_gangs));
    let figures = metrics.map(|(title, show)| row(title, &|run| show(&run.total, setup)));
    let of_the_run = [
        row("Simulated time", &|run| time(run.seconds)),
        row("Cycles checked", &|run| HumanCount(run.cycles_checked).to_string()),
        row("Violations", &|run| count(run.violations)),
    ];
    let mut rows: Vec<(_, Vec<_>)> = figures.chain(of_the_run).collect();
    if let Some(recorded) = &runs[0].total.recorded {
        let cells = METRICS.map(|it| it.show_recorded(recorded)).into_iter();
        let cells = cells.chain(std::iter::repeat(NONE.into()));
        rows.iter_mut().zip(cells).for_each(|((_, row), cell)| row.push(cell));
    }
    rows
}

/// Returns a row for each queue and run, sorted by queue.
fn by_queue<'a>(setup: &Setup, runs: &'a [Summary]) -> Vec<(&'a Name, &'a str, [String; 12])> {
    let rows = runs.iter().flat_map(|run| {
        let cells = |figures| METRICS.map(|metric| (metric.show)(figures, setup));
        run.queues.iter().map(move |(queue, figures)| (queue, &*run.config, cells(figures)))
    });
    let recorded = runs[0].queues.iter().filter_map(|(queue, figures)| {
        let recorded = figures.recorded.as_ref()?;
        Some((queue, RECORDED, METRICS.map(|metric| metric.show_recorded(recorded))))
    });
    let mut rows: Vec<_> = rows.chain(recorded).collect();
    rows.sort_by_key(|(queue, ..)| *queue);
    rows
}

fn describe_setup(setup: &Setup) -> String {
    let counted =
        |number, noun| format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" });
    format!(
        "{} on {} with {} in all, in steps of {}",
        counted(setup.jobs.len(), "job"),
        counted(setup.nodes.len(), "node"),
        quantity::totals(&setup.capacity),
        quantity::duration(setup.step)
    )
}

fn count(number: usize) -> String {
    HumanCount(number as u64).to_string()
}

fn time(seconds: f64) -> String {
    quantity::duration(Span::from_millis((seconds * 1_000.0).round() as i64))
}

fn wait(waits: Option<Waits>, which: fn(Waits) -> f64) -> String {
    waits.map_or(NONE.into(), |waits| time(which(waits)))
}

fn by_pass<const INDEX: usize>(figures: &Figures, _: &Setup) -> String {
    count(figures.preemptions_by_pass[INDEX])
}

fn utilization(figures: &Figures, setup: &Setup) -> String {
    let percent = |part: &f64| format!("{:.1}%", part * 100.0);
    let each = figures.utilization.iter().map(|(name, part)| match setup.capacity.len() {
        1 => percent(part),
        _ => format!("{} {}", percent(part), unit(name).0),
    });
    each.collect::<Vec<_>>().join(", ")
}

fn work(seconds: &Portion, setup: &Setup) -> String {
    let resource = &setup.scarcest;
    let (name, size) = unit(resource);
    let name = if **resource == *MEMORY { "GiB" } else { name };
    match seconds[resource] / size {
        0.0 => "0".into(),
        seconds @ ..3_600.0 => format!("{seconds:.0} {name}-s"),
        seconds @ ..360_000.0 => format!("{:.1} {name}-h", seconds / 3_600.0),
        seconds => format!("{} {name}-h", HumanCount((seconds / 3_600.0).round() as u64)),
    }
}

/// Returns a resource's short name, and the amount of it that is one unit of work.
fn unit(resource: &str) -> (&str, f64) {
    match resource {
        MEMORY => ("memory", 1024.0),
        VCORES => ("vcore", 1.0),
        GPU => ("GPU", 1.0),
        other => (other, 1.0),
    }
}
