//! Reads `cluster_job_log`, the JSON in which Microsoft published the trace.

use anyhow::{Context, anyhow};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::cluster::{Resources, Span, Time, excerpt};
use crate::sim::trace::Trace;
use crate::sim::trace::history::{Allocation, History, PastJob};
use crate::support::input::date::parse_date;

#[derive(Deserialize)]
struct Job {
    jobid: String,
    vc: String,
    user: Option<String>,
    submitted_time: String,
    attempts: Vec<Attempt>,
}

#[derive(Deserialize)]
struct Attempt {
    start_time: Option<String>,
    end_time: Option<String>,
    detail: Vec<Server>,
}

#[derive(Deserialize)]
struct Server {
    gpus: Vec<IgnoredAny>,
}

pub fn read(text: &str, node: &Resources) -> anyhow::Result<Trace> {
    let mut history = History::new(node);
    for job in serde_json::from_str::<Vec<Job>>(text)? {
        match job.as_run().with_context(|| format!("the job {}", excerpt(&job.jobid)))? {
            Some(past) => history.add(past)?,
            None => history.note("jobs left out, as no attempt of theirs has a start and an end"),
        }
    }
    Ok(history.into_trace(true))
}

impl Job {
    /// A job held its GPUs through every attempt, so it lasts as long as they do together.
    fn as_run(&self) -> anyhow::Result<Option<PastJob>> {
        let mut runs = Vec::new();
        for Attempt { start_time, end_time, detail } in &self.attempts {
            let gpus: usize = detail.iter().map(|server| server.gpus.len()).sum();
            let times = time(start_time.as_deref())?.zip(time(end_time.as_deref())?);
            runs.extend(times.map(|(start, end)| (start, end.max(start) - start, gpus as u64)));
        }
        let Some(&(start, ..)) = runs.iter().min() else { return Ok(None) };
        let gpus = runs.iter().map(|&(.., gpus)| gpus).max().unwrap_or(0);
        Ok(Some(PastJob {
            id: self.jobid.clone(),
            tenant: self.vc.clone(),
            user: self.user.clone(),
            submit: time(Some(&self.submitted_time))?.unwrap_or(start),
            start: Some(start),
            duration: Span::from_millis(runs.iter().map(|(_, run, _)| run.millis()).sum()),
            allocation: Allocation { gpus, ..Allocation::default() },
            ..PastJob::default()
        }))
    }
}

fn time(text: Option<&str>) -> anyhow::Result<Option<Time>> {
    let parse = |text| parse_date(text).map_err(|why| anyhow!("{} {why}", excerpt(text)));
    text.filter(|text| !["", "None"].contains(text)).map(parse).transpose()
}
