//! Writes the jobs and the attempts of a simulation as CSV.

use std::collections::BTreeSet;

use super::attempts::Status;
use super::fleet::RequiredLabels;
use super::{RunResult, START, Setup, TraceJob, UnitGroup};
use crate::audit::report::{csv, or_blank};
use crate::cluster::{Name, Resources, Span, Time};

type Cell = fn(&TraceJob, &UnitGroup) -> Option<String>;

/// Each of these columns is written only if some row has a value for it.
const OPTIONAL_COLUMNS: [(&str, Cell); 6] = [
    ("labels", |_, group| (!group.labels.is_empty()).then(|| labels(&group.labels))),
    ("min_count", |_, group| (group.min_count > 0).then(|| group.min_count.to_string())),
    ("same", |_, group| group.same.as_ref().map(Name::to_string)),
    ("priority", |job, _| (job.priority != 0).then(|| job.priority.to_string())),
    ("time_limit", |_, group| group.time_limit.map(span)),
    ("checkpoint_every", |job, _| job.checkpoint_every.map(span)),
];

pub fn jobs(setup: &Setup) -> String {
    let resources = ResourceColumns::of(setup);
    let groups = setup.jobs.iter().flat_map(|job| job.groups.iter().map(move |group| (job, group)));
    let mut groups: Vec<_> = groups.collect();
    groups.sort_by_key(|(_, group)| group.arrival);
    let is_used = |(_, cell): &(_, Cell)| groups.iter().any(|it| cell(it.0, it.1).is_some());
    let optional: Vec<_> = OPTIONAL_COLUMNS.into_iter().filter(is_used).collect();
    let mut header = resources.header(["job", "submit", "duration", "queue", "user", "count"], []);
    header.extend(optional.iter().map(|&(name, _)| name.into()));
    let rows = groups.into_iter().map(|(job, group)| {
        let before = [
            job.id.to_string(),
            seconds(Some(group.arrival)),
            span(group.duration),
            job.queue.to_string(),
            or_blank(job.user.as_ref()),
            group.count.to_string(),
        ];
        let mut row = resources.row(before, &group.size, []);
        row.extend(optional.iter().map(|(_, cell)| cell(job, group).unwrap_or_default()));
        row
    });
    csv([header].into_iter().chain(rows).map(Vec::into_iter))
}

/// Formats required labels as in the `labels` column of a trace.
pub fn labels(required: &RequiredLabels) -> String {
    let each = required.iter().map(|(label, values)| {
        format!("{label}={}", values.iter().map(|value| &**value).collect::<Vec<_>>().join("|"))
    });
    each.collect::<Vec<_>>().join(" ")
}

pub fn timeline(result: &RunResult) -> String {
    let scenario = result.scenario;
    let jobs = &result.scenario.setup.jobs;
    let resources = ResourceColumns::of(scenario.setup);
    let after = ["ready", "start", "end", "node", "outcome", "claimant", "claimant_start"];
    let header = resources.header(["job", "queue", "index"], after);
    let rows = result.attempts.iter().map(|attempt| {
        let job = &jobs[attempt.job].id;
        let queue = &scenario.apps[attempt.job].queue;
        let after = [
            seconds(Some(attempt.ready)),
            seconds(attempt.start),
            seconds(attempt.end),
            or_blank(attempt.node.as_ref()),
            outcome(attempt.status).into(),
            or_blank(attempt.kill.map(|kill| &jobs[kill.claimant].id)),
            seconds(attempt.kill.and_then(|kill| kill.claimant_start)),
        ];
        let before = [job.to_string(), queue.to_string(), attempt.index.to_string()];
        resources.row(before, &attempt.group(jobs).size, after)
    });
    csv([header].into_iter().chain(rows).map(Vec::into_iter))
}

fn outcome(status: Status) -> &'static str {
    match status {
        Status::Waiting => "waiting",
        Status::Running => "running",
        Status::Finished => "finished",
        Status::Preempted => "preempted",
        Status::Drained => "drained",
        Status::TimedOut => "time_limit",
        Status::StoppedWithGang => "gang",
        Status::Unneeded => "unneeded",
        Status::Cancelled => "cancelled",
    }
}

fn seconds(time: Option<Time>) -> String {
    or_blank(time.map(|time| span(time - START)))
}

fn span(span: Span) -> String {
    span.as_seconds().to_string()
}

/// A column for each resource that a node has or a job wants. They go between the fixed columns.
struct ResourceColumns<'a>(BTreeSet<&'a Name>);

impl<'a> ResourceColumns<'a> {
    fn of(setup: &'a Setup) -> Self {
        let wanted = setup.groups().flat_map(|group| group.size.names());
        Self(wanted.chain(setup.capacity.keys()).collect())
    }

    fn header<const B: usize, const A: usize>(
        &self,
        before: [&'a str; B],
        after: [&'a str; A],
    ) -> Vec<String> {
        let names = self.0.iter().map(|name| &***name);
        before.into_iter().chain(names).chain(after).map(String::from).collect()
    }

    fn row<const B: usize, const A: usize>(
        &self,
        before: [String; B],
        size: &Resources,
        after: [String; A],
    ) -> Vec<String> {
        let amounts = self.0.iter().map(|name| size.get(name).to_string());
        before.into_iter().chain(amounts).chain(after).collect()
    }
}
