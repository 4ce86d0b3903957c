//! Reads Alibaba's 2023 trace of the pods of a GPU cluster.
//!
//! Weng et al., "Beware of Fragmentation: Scheduling GPU-Sharing Workloads with Fragmentation
//! Gradient Descent", USENIX ATC 2023.

use super::csv_file::{ColumnNames, CsvFile};
use super::history::{Allocation, History, NEVER_STARTED, PastJob};
use super::{GPU_MODEL, Reading, Trace, values};
use crate::sim::time::parse_seconds;

pub const COLUMNS: [ColumnNames; 8] = [
    &["name"],
    &["cpu_milli"],
    &["memory_mib"],
    &["num_gpu"],
    &["qos"],
    &["creation_time"],
    &["scheduled_time"],
    &["deletion_time"],
];
const MILLI: u64 = 1_000;

pub fn read(text: &str, reading: &Reading) -> anyhow::Result<Trace> {
    let csv_file = CsvFile::find(text, &COLUMNS);
    let [name, cpu, memory, gpus, qos, created, scheduled, deleted] = csv_file.required(COLUMNS)?;
    let gpu_milli = csv_file.optional(&["gpu_milli"])?;
    let models = csv_file.optional(&["gpu_spec"])?;

    let mut history = History::new(&reading.node);
    for row in csv_file.rows() {
        let row = row?;
        let Some(start) = row.optional(Some(scheduled), parse_seconds)? else {
            history.note(NEVER_STARTED);
            continue;
        };
        let end = row.read(deleted, parse_seconds)?;
        if end < start {
            return Err(row.error(deleted, "the pod ends before it starts"));
        }
        if row.optional(gpu_milli, values::amount)?.is_some_and(|part| (1..MILLI).contains(&part)) {
            history.note("pods that share a GPU, and take a whole one here");
        }
        let mut labels = row.optional(models, |it| values::labels(&format!("{GPU_MODEL}={it}")))?;
        if labels.take_if(|_| !reading.nodes_have_models).is_some() {
            history.note("pods that may run on any GPU here, as no node has a gpu_model");
        }
        history.add(PastJob {
            id: row.read(name, values::name)?.to_string(),
            tenant: row.read(qos, values::name)?.to_string(),
            submit: row.read(created, parse_seconds)?,
            start: Some(start),
            duration: end - start,
            allocation: Allocation {
                cores: row.read(cpu, values::amount)?.div_ceil(MILLI),
                memory_mb: row.read(memory, values::amount)?,
                gpus: row.read(gpus, values::amount)?,
                nodes: Some(1),
            },
            labels: labels.unwrap_or_default(),
            ..PastJob::default()
        })?;
    }
    Ok(history.into_trace(false))
}
