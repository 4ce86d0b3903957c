//! Alibaba's trace of instances that serve recommendation models.
//!
//! Yang et al., "GPU-Disaggregated Serving for Deep Learning Recommendation Models at Scale",
//! USENIX NSDI 2025.

use std::collections::BTreeSet;

use super::csv_file::{Names, Table};
use super::{Trace, among_those_of, lasting, values};
use crate::cluster::{MEMORY, Resources, VCORES};
use crate::sim::time::second;
use crate::sim::{GPU, Job, Part, START};
use crate::support::input::amounts::amount;

pub const COLUMNS: [Names; 8] = [
    &["instance_sn"],
    &["app_name"],
    &["cpu_request"],
    &["gpu_request"],
    &["memory_request"],
    &["creation_time"],
    &["scheduled_time"],
    &["deletion_time"],
];

pub fn read(file: &str, node: &Resources) -> anyhow::Result<Trace> {
    let table = Table::find(file, &COLUMNS);
    let [instance, app, cpu, gpu, memory, created, scheduled, deleted] = table.required(COLUMNS)?;
    let rows: Vec<_> = table.rows().collect::<Result<_, _>>()?;
    let times = rows.iter().map(|row| {
        let time = |column| row.optional(Some(column), second);
        Ok([time(created)?, time(scheduled)?, time(deleted)?])
    });
    let times: Vec<_> = times.collect::<anyhow::Result<_>>()?;
    let end = times.iter().flatten().flatten().copied().max().unwrap_or(START);

    let (mut jobs, mut ids) = (Vec::new(), BTreeSet::new());
    for (row, [arrival, start, stop]) in rows.iter().zip(times) {
        let id = row.read(instance, values::name)?;
        if !ids.insert(id.clone()) {
            return Err(row.fault(instance, &format!("{id} is there twice")));
        }
        let arrival = arrival.or(start).unwrap_or(START);
        let (start, stop) = (start.unwrap_or(arrival), stop.unwrap_or(end));
        if stop < start {
            return Err(row.fault(deleted, "the instance ends before it starts"));
        }
        let amounts = [
            (VCORES, row.read(cpu, |text| amount(VCORES, text))?),
            (GPU, row.read(gpu, |text| amount(GPU, text))?),
            (MEMORY, row.read(memory, |text| amount(MEMORY, &format!("{text}GiB")))?),
        ];
        let part = Part::new(arrival, lasting(start, stop), 1, among_those_of(node, amounts));
        if !part.size.is_empty() {
            jobs.push(Job::new(id, row.read(app, values::queue)?, vec![part]));
        }
    }
    let left_out = rows.len() - jobs.len();
    let note = format!("instances left out, as they want nothing that a node has: {left_out}");
    let notes = Vec::from_iter((left_out > 0).then_some(note));
    Ok(Trace { has_dates: false, notes, ..Trace::dated(jobs) })
}
