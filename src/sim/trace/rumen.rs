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
/// The part of a task's memory that is its heap, unless the job says otherwise.
const DEFAULT_HEAP_RATIO: f64 = 0.8;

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
    #[serde(rename = "jobMapMB")]
    map_mb: Option<i64>,
    #[serde(rename = "jobReduceMB")]
    reduce_mb: Option<i64>,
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
        for (kind, tasks, arrival, summary) in [
            ("map", &self.map_tasks, submit, self.map_mb),
            ("reduce", &self.reduce_tasks, reduces_from, self.reduce_mb),
        ] {
            let summary = summary.filter(|&mb| mb > 0).map(i64::unsigned_abs);
            let memory = self.setting(kind, "memory.mb")?.or(summary);
            let memory = memory.or_else(|| self.memory_for_heap(kind)).unwrap_or(DEFAULT_MEMORY_MB);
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

    fn property(&self, key: &str) -> Option<String> {
        let value = self.job_properties.as_ref()?.get(key)?;
        Some(value.to_string().trim_matches('"').trim().into())
    }

    /// Returns `None` if the property is left to its default, which Hadoop also writes as -1.
    fn setting(&self, kind: &str, name: &str) -> anyhow::Result<Option<u64>> {
        let key = format!("mapreduce.{kind}.{name}");
        let text = self.property(&key).filter(|text| text != "-1" && text != "0");
        text.map(|it| amount(name, &it).map_err(|why| anyhow!("its {key} {why}"))).transpose()
    }

    /// From Hadoop 3 on, a task whose memory is not set gets what its largest heap needs.
    fn memory_for_heap(&self, kind: &str) -> Option<u64> {
        self.property(&format!("mapreduce.{kind}.memory.mb"))?;
        let options = self.property(&format!("mapreduce.{kind}.java.opts"));
        let options = options.or_else(|| self.property("mapred.child.java.opts"))?;
        let heap = options.split_whitespace().rev().find_map(|it| it.strip_prefix("-Xmx"))?;
        let ratio = self.property("mapreduce.job.heap.memory-mb.ratio");
        let ratio = ratio.and_then(|it| it.parse().ok()).filter(|it| (0.01..=1.0).contains(it));
        let heap = amount("memory", heap).ok().filter(|&heap| heap > 0)?;
        Some((heap as f64 / ratio.unwrap_or(DEFAULT_HEAP_RATIO)).ceil() as u64)
    }
}
