//! Reads the Standard Workload Format of the Parallel Workloads Archive.
//!
//! Chapin et al., "Benchmarks and Standards for the Evaluation of Parallel Job Schedulers", JSSPP
//! 1999.

use anyhow::{Context, anyhow, ensure};

use super::Trace;
use super::history::{Allocation, History, NEVER_STARTED, PastJob};
use crate::cluster::{Resources, Span, VCORES, excerpt, limits};
use crate::sim::START;

const FIELDS: usize = 18;
/// A line with one of these states is a part of a job that another line sums up.
const PARTIAL: [f64; 3] = [2.0, 3.0, 4.0];

/// The lines that are no comments, each with its number.
fn lines(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let end = if text.contains('\n') { '\n' } else { '\r' };
    let lines = text.split(end).map(str::trim).zip(1..);
    lines.filter(|(line, _)| !line.is_empty() && !line.starts_with(';'))
}

pub fn is_its_own(text: &str) -> bool {
    lines(text).next().and_then(|(line, _)| numbers(line).ok()).is_some_and(|it| it.len() > 1)
}

pub fn read(text: &str, node: &Resources) -> anyhow::Result<Trace> {
    ensure!(
        node.get(VCORES) > 0,
        "its jobs want cores and the nodes have none; try --node-size cpu=32"
    );
    let mut history = History::new(node);
    for (line, number) in lines(text) {
        add(&mut history, line).with_context(|| format!("line {number}"))?;
    }
    Ok(history.into_trace(false))
}

/// A field is -1 where it is not known.
fn numbers(line: &str) -> anyhow::Result<Vec<Option<f64>>> {
    let number = |field: &str| {
        let number = field.parse().ok().filter(|it: &f64| it.abs() <= limits::AMOUNT as f64);
        let number = number.with_context(|| format!("{} is not a number", excerpt(field)))?;
        Ok(Some(number).filter(|&number| number >= 0.0))
    };
    line.split_whitespace().map(number).collect()
}

fn add(history: &mut History, line: &str) -> anyhow::Result<()> {
    let fields: [_; FIELDS] = numbers(line)?
        .try_into()
        .map_err(|it: Vec<_>| anyhow!("there are {} fields, and not {FIELDS}", it.len()))?;
    let [id, submit, wait, run, cores, _, used_kb, asked_cores, limit, asked_kb, rest @ ..] =
        fields;
    let [state, user, group, ..] = rest;
    if state.is_some_and(|state| PARTIAL.contains(&state)) {
        history.note("lines left out, as they are parts of a job");
        return Ok(());
    }
    let positive = |field: Option<f64>| field.filter(|&it| it > 0.0);
    let (Some(run), Some(cores)) = (positive(run), positive(cores).or(positive(asked_cores)))
    else {
        history.note(NEVER_STARTED);
        return Ok(());
    };
    let span = |seconds: f64| Span::from_millis((seconds * 1_000.0) as i64);
    let submit = START + span(submit.context("the submit time is not known")?);
    let memory_mb = (positive(asked_kb).or(used_kb).unwrap_or(0.0) * cores / 1024.0).ceil() as u64;
    let user = user.map(|user| format!("user-{user}"));
    let tenant = group.map(|group| format!("group-{group}")).or(user.clone());
    history.add(PastJob {
        id: format!("job-{}", id.context("the job's number is not known")?),
        tenant: tenant.unwrap_or("default".into()),
        user,
        submit,
        start: wait.map(|wait| submit + span(wait)),
        duration: span(run),
        allocation: Allocation { cores: cores.ceil() as u64, memory_mb, ..Allocation::default() },
        time_limit: limit.map(span),
        ..PastJob::default()
    })
}
