//! Reads the Helios and Acme traces of deep-learning jobs. Their column `queue` is a wait.
//!
//! Hu et al., "Characterization and Prediction of Deep Learning Workloads in Large-Scale GPU
//! Datacenters", SC 2021, and "Characterization of Large Language Model Development in the
//! Datacenter", USENIX NSDI 2024.

use anyhow::Context;

use super::csv_file::{ColumnNames, CsvFile};
use super::history::{Allocation, History, NEVER_STARTED, PastJob};
use super::{Trace, values};
use crate::cluster::{MEMORY, Resources, Span};
use crate::support::input::amounts::amount;
use crate::support::input::date::parse_date;

pub const COLUMNS: [ColumnNames; 5] =
    [&["job_id"], &["submit_time"], &["duration"], &["gpu_num", "gpu"], &["vc", "type"]];
const WAIT: ColumnNames = &["queue"];

/// Our own CSV may have all these columns too, but names its tenant in `queue`.
pub fn is_its_own(text: &str) -> bool {
    let csv_file = CsvFile::find(text, &COLUMNS);
    let wait = csv_file.first_of(WAIT);
    let is_wait = |text: &str| text.is_empty() || text.parse::<f64>().is_ok();
    let has_columns = wait.is_some() && csv_file.missing(&COLUMNS).next().is_none();
    has_columns && csv_file.rows().flatten().all(|row| is_wait(row.text(wait)))
}

pub fn read(text: &str, node: &Resources) -> anyhow::Result<Trace> {
    let csv_file = CsvFile::find(text, &COLUMNS);
    let [id, submit, duration, gpus] = csv_file.required(std::array::from_fn(|it| COLUMNS[it]))?;
    let tenant = csv_file.first_of(COLUMNS[4]).context("there is no column vc or type")?;
    let column = |names| csv_file.first_of(names);
    let [user, cores, nodes, wait] = [&["user"], &["cpu_num"], &["node_num"], WAIT].map(column);
    let [start, end] = [column(&["start_time"]), column(&["end_time"])];
    let memory_per_node = column(&["mem_per_pod_gb"]);
    let seconds = |text: &str| values::amount(text).map(|it| Span::seconds(it as i64));

    let mut history = History::new(node);
    for row in csv_file.rows() {
        let row = row?;
        let started = row.optional(start, parse_date)?;
        if start.is_some() && started.is_none() {
            history.note(NEVER_STARTED);
            continue;
        }
        let submit = row.read(submit, parse_date)?;
        // In one of Acme's two clusters, `duration` includes the wait.
        let duration = match started.zip(row.optional(end, parse_date)?) {
            Some((start, end)) => end.max(start) - start,
            None if end.is_some() && row.text(Some(duration)).is_empty() => {
                history.note("jobs left out, as they had not ended");
                continue;
            }
            None => row.read(duration, seconds)?,
        };
        let start = match started {
            None => row.optional(wait, seconds)?.map(|wait| submit + wait),
            known => known,
        };
        let nodes = row.optional(nodes, values::amount)?;
        let memory = row.optional(memory_per_node, |it| amount(MEMORY, &format!("{it}GiB")))?;
        let allocation = Allocation {
            cores: row.optional(cores, values::amount)?.unwrap_or(0),
            memory_mb: memory.unwrap_or(0).saturating_mul(nodes.unwrap_or(1)),
            gpus: row.read(gpus, values::amount)?,
            nodes,
        };
        history.add(PastJob {
            id: row.read(id, values::name)?.to_string(),
            tenant: row.read(tenant, values::name)?.to_string(),
            user: Some(row.text(user).into()),
            submit,
            start,
            duration,
            allocation,
            ..PastJob::default()
        })?;
    }
    Ok(history.into_trace(true))
}
