//! Reads Alibaba's trace of instances that serve recommendation models.
//!
//! Yang et al., "GPU-Disaggregated Serving for Deep Learning Recommendation Models at Scale",
//! USENIX NSDI 2025.

use std::collections::BTreeSet;

use super::csv_file::{ColumnNames, CsvFile};
use super::{Trace, capped_duration, modelled_resources, values};
use crate::cluster::{MEMORY, Resources, VCORES};
use crate::sim::time::parse_seconds;
use crate::sim::{GPU, START, TraceJob, UnitGroup};
use crate::support::input::amounts::amount;

pub const COLUMNS: [ColumnNames; 8] = [
    &["instance_sn"],
    &["app_name"],
    &["cpu_request"],
    &["gpu_request"],
    &["memory_request"],
    &["creation_time"],
    &["scheduled_time"],
    &["deletion_time"],
];

pub fn read(text: &str, node: &Resources) -> anyhow::Result<Trace> {
    let csv_file = CsvFile::find(text, &COLUMNS);
    let [instance, app, cpu, gpu, memory, created, scheduled, deleted] =
        csv_file.required(COLUMNS)?;
    let rows: Vec<_> = csv_file.rows().collect::<Result<_, _>>()?;
    let times = rows.iter().map(|row| {
        let is_known = |&column: &_| !row.text(Some(column)).eq_ignore_ascii_case("NaN");
        let time = |column| row.optional(Some(column).filter(is_known), parse_seconds);
        Ok([time(created)?, time(scheduled)?, time(deleted)?])
    });
    let times: Vec<_> = times.collect::<anyhow::Result<_>>()?;
    let end = times.iter().flatten().flatten().copied().max().unwrap_or(START);

    let mut jobs = Vec::new();
    let mut ids = BTreeSet::new();
    for (row, [arrival, start, stop]) in rows.iter().zip(times) {
        let id = row.read(instance, values::name)?;
        if !ids.insert(id.clone()) {
            return Err(row.error(instance, &format!("{id} is there twice")));
        }
        let arrival = arrival.or(start).unwrap_or(START);
        let start = start.unwrap_or(arrival);
        let stop = stop.unwrap_or(end);
        if stop < start {
            return Err(row.error(deleted, "the instance ends before it starts"));
        }
        let amounts = [
            (VCORES, row.read(cpu, |text| amount(VCORES, text))?),
            (GPU, row.read(gpu, |text| amount(GPU, text))?),
            (MEMORY, row.read(memory, |text| amount(MEMORY, &format!("{text}GiB")))?),
        ];
        let group = UnitGroup::new(
            arrival,
            capped_duration(start, stop),
            1,
            modelled_resources(node, amounts),
        );
        if !group.size.is_empty() {
            jobs.push(TraceJob::new(id, row.read(app, values::queue)?, vec![group]));
        }
    }
    let left_out = rows.len() - jobs.len();
    let note = format!("instances left out, as they want nothing that a node has: {left_out}");
    let notes = Vec::from_iter((left_out > 0).then_some(note));
    Ok(Trace { has_dates: false, notes, ..Trace::dated(jobs) })
}
