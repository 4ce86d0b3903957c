//! Reads Evenhand's own CSV format.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{bail, ensure};

use super::csv_file::{Column, ColumnNames, CsvFile, CsvRow, normalize};
use super::slurm::values as slurm;
use super::{Reading, Trace, history, submit, values};
use crate::cluster::{Name, Resources, excerpt};
use crate::sim::{START, TraceJob, TraceTime, UnitGroup};
use crate::support::input::amounts;

pub const COLUMNS: [ColumnNames; 3] =
    [&["submit", "submit_time", "submitted"], &["duration"], &["queue", "tenant"]];

struct Columns {
    submit: Column,
    duration: Column,
    queue: Column,
    count: Option<Column>,
    job: Option<Column>,
    user: Option<Column>,
    resources: Option<Column>,
    labels: Option<Column>,
    min_count: Option<Column>,
    same: Option<Column>,
    priority: Option<Column>,
    time_limit: Option<Column>,
    checkpoint_every: Option<Column>,
    /// The column of each resource that has its own, with the spelling in its header.
    amounts: BTreeMap<Name, (Column, String)>,
    ignored: Vec<String>,
}

pub fn read(text: &str, reading: &Reading) -> anyhow::Result<Trace> {
    let csv_file = CsvFile::find(text, &COLUMNS);
    let columns = Columns::of(&csv_file, &reading.node)?;
    let mut rows: Vec<_> = csv_file.rows().collect::<Result<_, _>>()?;
    let mut notes = Vec::from_iter(drop_steps(&mut rows, columns.job));
    let parse_submit = submit::parser(&rows, columns.submit, reading.submit_unit)?;
    let mut jobs = Vec::<TraceJob>::new();
    let mut positions = BTreeMap::new();
    let mut has_dates = None;
    for (row, number) in rows.iter().zip(1..) {
        let submit = row.read(columns.submit, &parse_submit)?;
        let is_date = matches!(submit, TraceTime::Date(_));
        if *has_dates.get_or_insert(is_date) != is_date {
            return Err(row.error(columns.submit, "dates and seconds are mixed in this column"));
        }
        let job = columns.job(row, number, submit)?;
        let position = *positions.entry(job.id.clone()).or_insert(jobs.len());
        match jobs.get_mut(position) {
            None => jobs.push(job),
            Some(above) => match disagreement(above, &job) {
                None => above.groups.extend(job.groups),
                Some(what) => bail!("line {}: {} has {what} above", row.line(), job.id),
            },
        }
    }
    if !columns.ignored.is_empty() {
        notes.push(format!("these columns are ignored: {}", columns.ignored.join(", ")));
    }
    let is_number = |row: &CsvRow| row.text(Some(columns.queue)).parse::<f64>().is_ok();
    if !rows.is_empty() && rows.iter().all(is_number) {
        notes.push(
            "every queue is a number; if that is a wait, give the column another name".into(),
        );
    }
    Ok(Trace { has_dates: has_dates == Some(true), notes, ..Trace::dated(jobs) })
}

/// A file that was made from `sacct` has each job again for each of its steps. Ids such as `7.1`
/// may also be a user's own, so they are steps only beside a row for their job.
fn drop_steps(rows: &mut Vec<CsvRow>, job: Option<Column>) -> Option<String> {
    let ids: BTreeSet<_> = rows.iter().map(|row| row.text(job).to_owned()).collect();
    let is_step =
        |id: &str| slurm::is_step(id) && id.split('.').next().is_some_and(|it| ids.contains(it));
    let steps = rows.extract_if(.., |row| is_step(row.text(job))).count();
    (steps > 0).then(|| format!("{}: {steps}", slurm::STEPS))
}

/// Says what the rows of a job that came before have, which a new `row` of it contradicts.
fn disagreement(above: &TraceJob, row: &TraceJob) -> Option<&'static str> {
    let members = row.gang().next().and_then(|new| Some((new, above.gang().next()?)));
    let faults = [
        (above.queue != row.queue || above.user != row.user, "another queue or user"),
        (above.priority != row.priority, "another priority"),
        (above.checkpoint_every != row.checkpoint_every, "another checkpoint_every"),
        (members.is_some_and(|it| it.0.arrival != it.1.arrival), "another submit for its gang"),
    ];
    faults.into_iter().find_map(|(is_fault, what)| is_fault.then_some(what))
}

impl Columns {
    fn of(csv_file: &CsvFile, node: &Resources) -> anyhow::Result<Self> {
        let [submit, duration, queue] = csv_file.required(COLUMNS)?;
        let mut taken = vec![submit, duration, queue];
        let has_job = csv_file.first_of(&["job", "job_id", "id"]).is_some();
        let mut optional = |names| csv_file.optional(names).inspect(|it| taken.extend(it));
        let mut columns = Self {
            submit,
            duration,
            queue,
            count: optional(&["count"])?,
            job: optional(if has_job { &["job", "job_id", "id"] } else { &["jobid"] })?,
            user: optional(&["user"])?,
            resources: optional(&["resources"])?,
            labels: optional(&["labels"])?,
            min_count: optional(&["min_count", "mincount"])?,
            same: optional(&["same"])?,
            priority: optional(&["priority"])?,
            time_limit: optional(&["time_limit", "timelimit"])?,
            checkpoint_every: optional(&["checkpoint_every", "checkpointevery"])?,
            amounts: BTreeMap::new(),
            ignored: Vec::new(),
        };

        let Self { amounts, ignored, .. } = &mut columns;
        for (column, header) in csv_file.header().filter(|it| !taken.contains(&it.0)) {
            let spelling = normalize(header);
            let of_node = || node.names().find(|name| normalize(name) == spelling).cloned();
            match amounts::resource(&spelling).map(Name::known).or_else(of_node) {
                Some(name) if amounts.contains_key(&name) => {
                    return Err(csv_file.duplicate_column(&name));
                }
                Some(name) => _ = amounts.insert(name, (column, spelling)),
                None => ignored.extend((!header.is_empty()).then(|| excerpt(header))),
            }
        }
        match (columns.resources, columns.amounts.keys().next()) {
            (None, None) => {
                bail!("there is no column resources, and none for a resource such as gpu")
            }
            (Some(_), Some(name)) => {
                bail!("there is a column resources and one for {name}; keep one")
            }
            _ => Ok(columns),
        }
    }

    fn job(&self, row: &CsvRow, number: usize, submit: TraceTime) -> anyhow::Result<TraceJob> {
        let id = match self.job {
            Some(column) => row.read(column, values::name)?,
            None => Name::known(&format!("job-{number}")),
        };
        let group = self.group(row, submit)?;
        let nodes = self.slurm_allocation(row)?.and_then(|it| it.nodes).unwrap_or(1);
        ensure!(
            nodes <= 1 || group.count == 1,
            "line {}: the job has a count, and resources on {nodes} nodes; keep one",
            row.line()
        );
        Ok(TraceJob {
            user: row.optional(self.user, values::name)?,
            priority: row.optional(self.priority, values::priority)?.unwrap_or(0),
            checkpoint_every: row.optional(self.checkpoint_every, values::positive_duration)?,
            ..TraceJob::new(id, row.read(self.queue, values::queue)?, history::spread(group, nodes))
        })
    }

    fn group(&self, row: &CsvRow, submit: TraceTime) -> anyhow::Result<UnitGroup> {
        let duration = row.read(self.duration, values::duration)?;
        let count = row.optional(self.count, values::count)?.unwrap_or(1);
        let within_count = |text: &str| match values::min_count(text)? {
            min_count if min_count > count => Err(format!("is more than the count of {count}")),
            min_count => Ok(min_count),
        };
        let min_count = row.optional(self.min_count, within_count)?.unwrap_or(0);
        let of_gang = |text: &str| match min_count {
            0 => Err("is for a gang, and needs a min_count".into()),
            _ => values::name(text),
        };
        Ok(UnitGroup {
            min_count,
            same: row.optional(self.same, of_gang)?,
            time_limit: row.optional(self.time_limit, values::positive_duration)?,
            labels: row.optional(self.labels, values::labels)?.unwrap_or_default(),
            ..UnitGroup::new(submit.counted_from(START), duration, count, self.size(row)?)
        })
    }

    fn slurm_allocation(&self, row: &CsvRow) -> anyhow::Result<Option<history::Allocation>> {
        row.optional(self.resources.filter(|&it| slurm::is_tres(row.text(Some(it)))), slurm::tres)
    }

    fn size(&self, row: &CsvRow) -> anyhow::Result<Resources> {
        let size = match self.slurm_allocation(row)? {
            Some(it) => {
                it.amounts().into_iter().map(|(name, it)| (Name::known(name), it)).collect()
            }
            None => self.own_size(row)?,
        };
        ensure!(!size.is_empty(), "line {}: the job wants none of any resource", row.line());
        Ok(size)
    }

    fn own_size(&self, row: &CsvRow) -> anyhow::Result<Resources> {
        if let Some(column) = self.resources {
            let parse =
                |text: &str| amounts::parse(text).map_err(|why| format!("is no size: {why}"));
            return row.read(column, parse);
        }
        let amounts = self.amounts.iter().map(|(name, (column, spelling))| {
            let amount = row.optional(Some(*column), |text| amounts::amount(spelling, text))?;
            Ok((name.clone(), amount.unwrap_or(0)))
        });
        amounts.collect()
    }
}
