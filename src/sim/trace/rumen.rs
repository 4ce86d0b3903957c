//! Reads the job histories that Hadoop's Rumen writes: JSON objects, one after another.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, anyhow, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::{Trace, capped_duration, modelled_resources, values};
use crate::cluster::{MEMORY, Name, Resources, Time, VCORES};
use crate::sim::{TraceJob, UnitGroup};
use crate::support::input::amounts::amount;

/// What MapReduce gives a task unless it is told otherwise.
const DEFAULT_MEMORY_MB: u64 = 1024;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct History {
    #[serde(rename = "jobID")]
    id: Name,
    user: Option<Name>,
    queue: Option<String>,
    submit_time: i64,
    #[serde(default)]
    map_tasks: Vec<Task>,
    #[serde(default)]
    reduce_tasks: Vec<Task>,
    job_properties: Option<BTreeMap<String, Value>>,
}

#[derive(Deserialize)]
struct Task {
    attempts: Vec<Attempt>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attempt {
    start_time: i64,
    finish_time: i64,
    result: Option<String>,
}

pub fn read(file: &str, node: &Resources) -> anyhow::Result<Trace> {
    let has_room = node.get(MEMORY) + node.get(VCORES) > 0;
    ensure!(has_room, "its tasks want memory and the nodes have none; try --node-size memory=8GiB");
    let histories: Vec<History> = if file.trim_start().starts_with('[') {
        serde_json::from_str(file)?
    } else {
        serde_json::Deserializer::from_str(file).into_iter().collect::<Result<_, _>>()?
    };
    let mut jobs = Vec::new();
    let mut ids = BTreeSet::new();
    for history in &histories {
        ensure!(ids.insert(&history.id), "{} is there twice", history.id);
        jobs.push(history.job(node).with_context(|| history.id.clone())?);
    }
    jobs.retain(|job| !job.groups.is_empty());
    let left_out = histories.len() - jobs.len();
    let note = format!("jobs left out, as no task of theirs ran: {left_out}");
    Ok(Trace { notes: Vec::from_iter((left_out > 0).then_some(note)), ..Trace::dated(jobs) })
}

/// Rumen writes -1 for a time that it does not know.
fn time(millis: i64) -> Option<Time> {
    (0..Time::LAST.millis()).contains(&millis).then_some(Time::from_millis(millis))
}

impl Task {
    /// Returns when the task's successful attempt ran or, without one, its longest.
    fn ran(&self) -> Option<(Time, Time)> {
        let timed = self.attempts.iter().filter_map(|attempt| {
            let succeeded = attempt.result.as_deref() == Some("SUCCESS");
            Some((succeeded, time(attempt.start_time)?, time(attempt.finish_time)?))
        });
        let best = timed.max_by_key(|&(succeeded, start, end)| (succeeded, end - start));
        best.map(|(_, start, end)| (start, end))
    }
}

impl History {
    fn job(&self, node: &Resources) -> anyhow::Result<TraceJob> {
        let submit = time(self.submit_time).context("its submitTime is not a time")?;
        let first_reduce = self.reduce_tasks.iter().filter_map(Task::ran).min();
        let reduces_from = first_reduce.map_or(submit, |(start, _)| start.max(submit));
        let mut groups = Vec::new();
        for (kind, tasks, arrival) in
            [("map", &self.map_tasks, submit), ("reduce", &self.reduce_tasks, reduces_from)]
        {
            let memory = self.setting(kind, "memory.mb")?.unwrap_or(DEFAULT_MEMORY_MB);
            let vcores = self.setting(kind, "cpu.vcores")?.unwrap_or(1);
            let size = modelled_resources(node, [(MEMORY, memory), (VCORES, vcores)]);
            let runs = tasks.iter().filter_map(Task::ran);
            groups.extend(runs.map(|(start, end)| {
                UnitGroup::new(arrival, capped_duration(start, end), 1, size.clone())
            }));
        }
        let queue = self.queue.as_deref().unwrap_or("default");
        let queue = values::queue(queue).map_err(|why| anyhow!("its queue {why}"))?;
        Ok(TraceJob { user: self.user.clone(), ..TraceJob::new(self.id.clone(), queue, groups) })
    }

    /// Returns `None` if the property is left to its default, which Hadoop also writes as -1.
    fn setting(&self, kind: &str, name: &str) -> anyhow::Result<Option<u64>> {
        let key = format!("mapreduce.{kind}.{name}");
        let Some(value) = self.job_properties.as_ref().and_then(|all| all.get(&key)) else {
            return Ok(None);
        };
        match value.to_string().trim_matches('"').trim() {
            "-1" | "0" => Ok(None),
            text => amount(name, text).map(Some).map_err(|why| anyhow!("its {key} {why}")),
        }
    }
}
