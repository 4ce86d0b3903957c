//! Reads `sacct --parsable` and `--parsable2`, with whichever columns were asked for.

use anyhow::{Context, ensure};

use super::values::{self, STEPS};
use super::{COLUMNS, add, has_run};
use crate::cluster::Span;
use crate::sim::trace::csv_file::{Column, CsvFile, CsvRow};
use crate::sim::trace::history::{Allocation, History, PastJob};

struct Columns {
    id: Column,
    tenant: Column,
    user: Option<Column>,
    state: Option<Column>,
    submit: Column,
    eligible: Option<Column>,
    start: Option<Column>,
    end: Option<Column>,
    elapsed: Option<Column>,
    time_limit: Option<Column>,
    allocated: Option<Column>,
    requested: Option<Column>,
    cores: Option<Column>,
    nodes: Option<Column>,
    memory: Option<Column>,
    gres: Option<Column>,
}

pub fn read(text: &str, history: &mut History) -> anyhow::Result<()> {
    let csv_file = CsvFile::find(text, &COLUMNS);
    let columns = Columns::of(&csv_file)?;
    for row in csv_file.rows() {
        let row = row?;
        // Slurm quotes nothing, so a name that begins with a quote would swallow the rows below.
        ensure!(
            !row.spans_lines(),
            "line {}: a quote is not closed; leave out JobName",
            row.line()
        );
        if values::is_step(row.text(Some(columns.id))) {
            history.note(STEPS);
        } else if columns.elapsed.is_none() && row.text(columns.end) == "Unknown" {
            history.note("jobs left out, as they had not ended and there is no column Elapsed");
        } else {
            add(history, row.text(columns.state), columns.job(&row)?)?;
        }
    }
    Ok(())
}

impl Columns {
    fn of(csv_file: &CsvFile) -> anyhow::Result<Self> {
        let column = |names| csv_file.first_of(names);
        let columns = Self {
            id: column(COLUMNS[0]).context("there is no column JobID")?,
            tenant: column(&["account", "partition", "user"])
                .context("there is no column Account, Partition or User to name a tenant")?,
            user: column(&["user"]),
            state: column(&["state"]),
            submit: column(COLUMNS[1]).context("there is no column Submit")?,
            eligible: column(&["eligible"]),
            start: column(&["start"]),
            end: column(&["end"]),
            elapsed: column(&["elapsed", "elapsedraw"]),
            time_limit: column(&["timelimit", "timelimitraw"]),
            allocated: column(&["alloctres"]),
            requested: column(&["reqtres"]),
            cores: column(&["alloccpus", "ncpus", "reqcpus"]),
            nodes: column(&["allocnodes", "nnodes"]),
            memory: column(&["reqmem"]),
            gres: column(&["allocgres"]),
        };
        let Self { start, end, elapsed, allocated, requested, cores, .. } = columns;
        ensure!(
            elapsed.or(start.and(end)).is_some(),
            "there is no column Elapsed, or Start and End"
        );
        ensure!(
            allocated.or(requested).or(cores).is_some(),
            "there is no column AllocTRES or NCPUS"
        );
        Ok(columns)
    }

    /// Returns `None` if the job never started.
    fn job(&self, row: &CsvRow) -> anyhow::Result<Option<PastJob>> {
        let time = |column| row.optional(column, values::time).map(Option::flatten);
        let start = time(self.start)?;
        if self.start.is_some() && start.is_none() {
            return Ok(None);
        }
        let from_times = start.zip(time(self.end)?).map(|(start, end)| end.max(start) - start);
        let elapsed = self.elapsed.filter(|&it| row.text(Some(it)) != "INVALID");
        let duration = row.optional(elapsed, values::elapsed)?.or(from_times);
        let duration = duration.unwrap_or(Span::ZERO);
        if !has_run(row.text(self.state), duration) {
            return Ok(None);
        }
        let submit = time(self.eligible)?.or(time(Some(self.submit))?);
        let tenant = Some(row.text(Some(self.tenant))).filter(|it| !it.is_empty());
        Ok(Some(PastJob {
            id: row.text(Some(self.id)).into(),
            tenant: tenant.unwrap_or("default").into(),
            user: Some(row.text(self.user).into()),
            submit: submit.ok_or_else(|| row.error(self.submit, "the value is missing"))?,
            start,
            duration,
            allocation: self.allocation(row)?,
            time_limit: row.optional(self.time_limit, values::time_limit)?.flatten(),
            ..PastJob::default()
        }))
    }

    /// The older columns give what the trackable resources leave out.
    fn allocation(&self, row: &CsvRow) -> anyhow::Result<Allocation> {
        let tres =
            [self.allocated, self.requested].into_iter().find(|&it| !row.text(it).is_empty());
        let mut all = row.optional(tres.flatten(), values::tres)?.unwrap_or_default();
        if all.nodes.is_none() {
            all.nodes = row.optional(self.nodes, values::count)?;
        }
        // An exclusive job holds more cores than it requested.
        all.cores = all.cores.max(row.optional(self.cores, values::count)?.unwrap_or(0));
        if all.memory_mb == 0 {
            let memory = row.optional(self.memory, |text| values::requested_memory(text, all))?;
            all.memory_mb = memory.unwrap_or(0);
        }
        if all.gpus == 0 {
            all.gpus = row.optional(self.gres, values::gres_gpus)?.unwrap_or(0);
        }
        Ok(all)
    }
}
