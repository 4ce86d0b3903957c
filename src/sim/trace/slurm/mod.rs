//! Reads what Slurm's `sacct` prints.

mod json;
mod parsable;
pub mod values;

use super::Trace;
use super::csv_file::ColumnNames;
use super::file::json_objects;
use super::history::{History, NEVER_STARTED, PastJob};
use crate::cluster::{Resources, Span};

pub const COLUMNS: [ColumnNames; 3] =
    [&["jobid", "jobidraw"], &["submit"], &["elapsed", "elapsedraw", "end"]];

pub fn read(text: &str, node: &Resources) -> anyhow::Result<Trace> {
    let mut history = History::new(node);
    let read = if json_objects(text).is_some() { json::read } else { parsable::read };
    read(text, &mut history)?;
    Ok(history.into_trace(true))
}

/// A job that is cancelled while it waits gets that moment as its start and its end. Only its state
/// tells it from one that ran for less than a second.
fn has_run(state: &str, elapsed: Span) -> bool {
    let is = |name| state.starts_with(name);
    !is("PENDING") && (elapsed > Span::ZERO || ["COMPLETED", "FAILED"].into_iter().any(is))
}

/// `job` is `None` if it never started.
fn add(history: &mut History, state: &str, job: Option<PastJob>) -> anyhow::Result<()> {
    let Some(job) = job else {
        history.note(NEVER_STARTED);
        return Ok(());
    };
    if state.starts_with("RUNNING") {
        history.note("jobs that still ran, and last only as long as they had");
    }
    history.add(job)
}
