//! Reads jobs from a trace, in any of the formats of `docs/reference/traces.md`.

mod csv_file;
mod dlrm;
mod file;
mod format;
mod helios;
mod history;
pub mod log;
mod native;
pub mod node_list;
mod philly;
mod pods;
mod rumen;
mod slurm;
mod submit;
mod swf;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{bail, ensure};
use unicode_normalization::UnicodeNormalization;

use self::file::read_file;
pub use self::format::Format;
pub use self::submit::SubmitUnit;
use super::fleet::NodeSpec;
use super::{START, TraceJob, TraceTime};
use crate::cluster::{Name, Resources, Span, Time, limits};

/// The label that Alibaba's nodes have their GPU's model in, and that its pods ask for.
const GPU_MODEL: &str = "gpu_model";

/// What a reader needs to know besides the file.
#[derive(Default)]
pub struct Reading {
    pub format: Option<Format>,
    pub submit_unit: Option<SubmitUnit>,
    /// The most that any one node has of each resource.
    pub node: Resources,
    pub nodes_have_models: bool,
}

impl Reading {
    pub fn on(nodes: &[NodeSpec]) -> Self {
        let mut most = BTreeMap::<Name, u64>::new();
        for (name, amount) in nodes.iter().flat_map(|node| node.size.iter()) {
            most.entry(name.clone()).and_modify(|it| *it = amount.max(*it)).or_insert(amount);
        }
        let nodes_have_models = nodes.iter().any(|node| node.labels.contains_key(GPU_MODEL));
        Self { node: most.into_iter().collect(), nodes_have_models, ..Self::default() }
    }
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

    pub fn from_file(path: &Path, reading: &Reading) -> anyhow::Result<Self> {
        read_file(path, |text| Self::from_text(text, reading))
    }

    fn from_text(text: &str, reading: &Reading) -> anyhow::Result<Self> {
        let node = &reading.node;
        let mut trace = match reading.format.map_or_else(|| Format::of(text), Ok)? {
            Format::Csv => native::read(text, reading),
            Format::Sacct => slurm::read(text, node),
            Format::Swf => swf::read(text, node),
            Format::Philly => philly::read(text, node),
            Format::Helios => helios::read(text, node),
            Format::Pods => pods::read(text, reading),
            Format::Dlrm => dlrm::read(text, node),
            Format::Rumen => rumen::read(text, node),
            Format::Log => bail!("a log is read from its database"),
        }?;
        trace.notes.extend(lookalike_tenants(&trace.jobs));
        Ok(trace)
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

/// Returns a note for each set of tenants whose names only a program can tell apart.
fn lookalike_tenants(jobs: &[TraceJob]) -> Vec<String> {
    let mut spellings = BTreeMap::<_, Vec<_>>::new();
    for tenant in BTreeSet::from_iter(jobs.iter().map(|job| &job.queue)) {
        let folded = tenant.nfkc().collect::<String>().to_lowercase();
        spellings.entry(folded).or_default().push(format!("\"{}\"", tenant.escape_default()));
    }
    let note = |alike: Vec<String>| {
        let alike = alike.join(" and ");
        format!("the tenants {alike} differ only in case or Unicode form, and are kept apart")
    };
    spellings.into_values().filter(|alike| alike.len() > 1).map(note).collect()
}

/// Keeps only the resources that `node` has, since a format may name more than a user cares to
/// model.
fn modelled_resources<'a>(
    node: &Resources,
    amounts: impl IntoIterator<Item = (&'a str, u64)>,
) -> Resources {
    let modelled = amounts.into_iter().filter(|(name, _)| node.get(name) > 0);
    modelled.map(|(name, amount)| (Name::known(name), amount)).collect()
}

/// Returns the time from `start` to `end`, capped at the longest that a unit may run.
fn capped_duration(start: Time, end: Time) -> Span {
    (end - start).min(Span::from_millis(limits::DURATION_DAYS * Span::DAY.millis()))
}
