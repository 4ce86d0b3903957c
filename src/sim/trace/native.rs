//! Reads Evenhand's own CSV format.

use std::collections::BTreeMap;

use anyhow::{bail, ensure};

use super::csv_file::{Column, ColumnNames, CsvFile, CsvRow, normalize};
use super::{Trace, values};
use crate::cluster::{Name, Resources, excerpt};
use crate::sim::{START, TraceJob, TraceTime, UnitGroup};
use crate::support::input::amounts;

pub const COLUMNS: [ColumnNames; 3] =
    [&["submit", "submit_time", "submitted"], &["duration"], &["queue", "tenant"]];
const OPTIONAL: [ColumnNames; 5] =
    [&["count"], &["job", "job_id", "id"], &["user"], &["resources"], &["labels"]];
/// A spreadsheet stores the dates from 2000 to 2100 as these numbers.
const DAY_NUMBERS: std::ops::Range<f64> = 36_526.0..73_051.0;

struct Columns {
    submit: Column,
    duration: Column,
    queue: Column,
    count: Option<Column>,
    job: Option<Column>,
    user: Option<Column>,
    resources: Option<Column>,
    labels: Option<Column>,
    /// The column of each resource that has its own, with the spelling in its header.
    amounts: BTreeMap<Name, (Column, String)>,
    ignored: Vec<String>,
}

pub fn read(text: &str, node: &Resources) -> anyhow::Result<Trace> {
    let csv_file = CsvFile::find(text, &COLUMNS);
    let columns = Columns::of(&csv_file, node)?;
    let mut jobs = Vec::<TraceJob>::new();
    let mut positions = BTreeMap::new();
    let mut has_dates = None;
    for (row, number) in csv_file.rows().zip(1..) {
        let row = row?;
        let submit: TraceTime = row.read(columns.submit, str::parse)?;
        let is_date = matches!(submit, TraceTime::Date(_));
        if *has_dates.get_or_insert(is_date) != is_date {
            return Err(row.error(columns.submit, "dates and seconds are mixed in this column"));
        }
        let job = columns.job(&row, number, submit)?;
        let position = *positions.entry(job.id.clone()).or_insert(jobs.len());
        match jobs.get_mut(position) {
            None => jobs.push(job),
            Some(first) if (&first.queue, &first.user) == (&job.queue, &job.user) => {
                first.groups.extend(job.groups);
            }
            Some(_) => bail!("line {}: {} has another queue or user above", row.line(), job.id),
        }
    }
    let mut trace = Trace { has_dates: has_dates == Some(true), ..Trace::dated(jobs) };
    if !columns.ignored.is_empty() {
        trace.notes.push(format!("these columns are ignored: {}", columns.ignored.join(", ")));
    }
    let is_day_number =
        |job: &TraceJob| DAY_NUMBERS.contains(&(job.arrival() - START).as_seconds());
    if has_dates == Some(false) && trace.jobs.iter().all(is_day_number) {
        let advice = "if these are a spreadsheet's dates, format them as 2026-01-05 09:00:00";
        trace.notes.push(format!("submit is read as seconds; {advice}"));
    }
    Ok(trace)
}

impl Columns {
    fn of(csv_file: &CsvFile, node: &Resources) -> anyhow::Result<Self> {
        let [submit, duration, queue] = csv_file.required(COLUMNS)?;
        let [count, job, user, resources, labels] = OPTIONAL.map(|names| csv_file.optional(names));
        let count = count?;
        let job = job?;
        let user = user?;
        let resources = resources?;
        let labels = labels?;
        let taken =
            [Some(submit), Some(duration), Some(queue), count, job, user, resources, labels];

        let mut amounts = BTreeMap::new();
        let mut ignored = Vec::new();
        for (column, header) in csv_file.header().filter(|it| !taken.contains(&Some(it.0))) {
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
        match (resources, amounts.keys().next()) {
            (None, None) => {
                bail!("there is no column resources, and none for a resource such as gpu")
            }
            (Some(_), Some(name)) => {
                bail!("there is a column resources and one for {name}; keep one")
            }
            _ => Ok(Self {
                submit,
                duration,
                queue,
                count,
                job,
                user,
                resources,
                labels,
                amounts,
                ignored,
            }),
        }
    }

    fn job(&self, row: &CsvRow, number: usize, submit: TraceTime) -> anyhow::Result<TraceJob> {
        let id = match self.job {
            Some(column) => row.read(column, values::name)?,
            None => Name::known(&format!("job-{number}")),
        };
        let duration = row.read(self.duration, values::duration)?;
        let count = row.optional(self.count, values::count)?.unwrap_or(1);
        let group = UnitGroup::new(submit.counted_from(START), duration, count, self.size(row)?);
        let labels = row.optional(self.labels, values::labels)?.unwrap_or_default();
        let job = TraceJob::new(
            id,
            row.read(self.queue, values::queue)?,
            vec![UnitGroup { labels, ..group }],
        );
        Ok(TraceJob { user: row.optional(self.user, values::name)?, ..job })
    }

    fn size(&self, row: &CsvRow) -> anyhow::Result<Resources> {
        if let Some(column) = self.resources {
            let parse =
                |text: &str| amounts::parse(text).map_err(|why| format!("is no size: {why}"));
            return row.read(column, parse);
        }
        let amounts = self.amounts.iter().map(|(name, (column, spelling))| {
            let amount = row.optional(Some(*column), |text| amounts::amount(spelling, text))?;
            Ok((name.clone(), amount.unwrap_or(0)))
        });
        let size: Resources = amounts.collect::<anyhow::Result<_>>()?;
        ensure!(!size.is_empty(), "line {}: the job wants none of any resource", row.line());
        Ok(size)
    }
}
