//! Reads jobs from a trace, in any of the formats of `docs/guides/simulator.md`.

mod csv_file;
mod dlrm;
pub mod log;
mod native;
mod philly;
mod rumen;
mod values;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use encoding_rs_io::DecodeReaderBytes;

use self::csv_file::{ColumnNames, CsvFile};
use super::{START, TraceJob, TraceTime};
use crate::cluster::{Name, Resources, Span, Time, limits};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// Columns submit, duration, queue, count and resources
    Csv,
    /// Microsoft's trace of deep-learning jobs
    Philly,
    /// Alibaba's trace of recommendation serving
    Dlrm,
    /// Hadoop's job history, in JSON
    Rumen,
    /// An Evenhand database
    Log,
}

pub struct Trace {
    /// The jobs, in order of arrival.
    pub jobs: Vec<TraceJob>,
    /// Whether its times are dates. Otherwise they count from [`START`].
    pub has_dates: bool,
    /// Notes for the user on what was left out.
    pub notes: Vec<String>,
}

impl Trace {
    fn dated(mut jobs: Vec<TraceJob>) -> Self {
        jobs.iter_mut().for_each(|job| job.groups.sort_by_key(|group| group.arrival));
        jobs.sort_by_key(TraceJob::arrival);
        Self { jobs, has_dates: true, notes: Vec::new() }
    }

    pub fn from_file(
        path: &Path,
        format: Option<Format>,
        node: &Resources,
    ) -> anyhow::Result<Self> {
        let read = || Self::from_bytes(File::open(path)?, format, node);
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    fn from_bytes(
        bytes: impl Read,
        format: Option<Format>,
        node: &Resources,
    ) -> anyhow::Result<Self> {
        let mut file = String::new();
        DecodeReaderBytes::new(bytes).read_to_string(&mut file)?;
        let file = file.trim_start_matches('\u{feff}');
        match format.unwrap_or_else(|| detect_format(file)) {
            Format::Csv => native::read(file, node),
            Format::Philly => philly::read(file, node),
            Format::Dlrm => dlrm::read(file, node),
            Format::Rumen => rumen::read(file, node),
            Format::Log => bail!("a log is read from its database"),
        }
    }

    /// Returns the time from which offsets such as `--from 3d` count.
    pub fn zero(&self) -> Time {
        self.jobs.first().filter(|_| self.has_dates).map_or(START, TraceJob::arrival)
    }

    /// Keeps the jobs that arrive from `from` until before `to`. There must be some.
    pub fn cut(&mut self, from: Option<TraceTime>, to: Option<TraceTime>) -> anyhow::Result<()> {
        let (Some(first), Some(last)) = (self.jobs.first(), self.jobs.last()) else {
            let notes = self.notes.iter().map(|note| format!("; {note}"));
            bail!("there are no jobs in the trace{}", notes.collect::<String>());
        };
        let first = first.arrival();
        let last = last.arrival();
        let zero = self.zero();
        self.jobs.retain(|job| {
            from.is_none_or(|from| from.counted_from(zero) <= job.arrival())
                && to.is_none_or(|to| job.arrival() < to.counted_from(zero))
        });
        let show =
            |time: Time| if self.has_dates { time.to_string() } else { (time - START).to_string() };
        ensure!(
            !self.jobs.is_empty(),
            "no job arrives between --from and --to; the trace runs from {} to {}",
            show(first),
            show(last)
        );
        Ok(())
    }
}

/// JSON is Rumen's. Otherwise this picks the CSV format that lacks the least of its header.
fn detect_format(file: &str) -> Format {
    let start = file.trim_start();
    if start.strip_prefix('[').unwrap_or(start).trim_start().starts_with('{') {
        return Format::Rumen;
    }
    let csv_formats: [(Format, &[ColumnNames]); 3] = [
        (Format::Csv, &native::COLUMNS),
        (Format::Philly, &philly::COLUMNS),
        (Format::Dlrm, &dlrm::COLUMNS),
    ];
    let percent_lacking = |columns: &[ColumnNames]| {
        100 * CsvFile::find(file, columns).count_missing(columns) / columns.len()
    };
    let nearest = csv_formats.into_iter().min_by_key(|(_, columns)| percent_lacking(columns));
    nearest.map_or(Format::Csv, |(format, _)| format)
}

/// Keeps only the resources that `node` has, since a format may name more than a user cares to
/// model.
fn modelled_resources<const N: usize>(node: &Resources, amounts: [(&str, u64); N]) -> Resources {
    let modelled = amounts.into_iter().filter(|(name, _)| node.get(name) > 0);
    modelled.map(|(name, amount)| (Name::known(name), amount)).collect()
}

/// Returns the time from `start` to `end`, capped at the longest that a unit may run.
fn capped_duration(start: Time, end: Time) -> Span {
    (end - start).min(Span::from_millis(limits::DURATION_DAYS * Span::DAY.millis()))
}
