//! Makes a trace of the jobs that another scheduler has run, whichever format recorded them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, anyhow};

use super::{Trace, modelled_resources, values};
use crate::cluster::{MEMORY, Name, Resources, Span, Time, VCORES, excerpt, limits};
use crate::sim::fleet::RequiredLabels;
use crate::sim::{GPU, Recorded, TraceJob, UnitGroup};

pub const NEVER_STARTED: &str = "jobs left out, as they never started";

/// What a job had on all its nodes together.
#[derive(Clone, Copy, Default)]
pub struct Allocation {
    pub cores: u64,
    pub memory_mb: u64,
    pub gpus: u64,
    /// If this is not known, the job takes as few nodes as can hold it.
    pub nodes: Option<u64>,
}

impl Allocation {
    pub fn amounts(self) -> [(&'static str, u64); 3] {
        [(VCORES, self.cores), (MEMORY, self.memory_mb), (GPU, self.gpus)]
    }
}

#[derive(Default)]
pub struct PastJob {
    pub id: String,
    pub tenant: String,
    pub user: Option<String>,
    pub submit: Time,
    pub start: Option<Time>,
    pub duration: Span,
    pub allocation: Allocation,
    pub time_limit: Option<Span>,
    pub labels: RequiredLabels,
}

pub struct History<'a> {
    node: &'a Resources,
    jobs: Vec<TraceJob>,
    /// How often each id has come. A job that was requeued is there once for each run.
    runs: BTreeMap<String, usize>,
    /// How many rows each note is about.
    notes: BTreeMap<&'static str, usize>,
    unmodelled: BTreeSet<&'static str>,
}

impl<'a> History<'a> {
    pub fn new(node: &'a Resources) -> Self {
        let (jobs, runs, notes, unmodelled) = Default::default();
        Self { node, jobs, runs, notes, unmodelled }
    }

    pub fn note(&mut self, note: &'static str) {
        *self.notes.entry(note).or_default() += 1;
    }

    pub fn add(&mut self, past: PastJob) -> anyhow::Result<()> {
        let amounts = past.allocation.amounts().into_iter().filter(|(_, amount)| *amount > 0);
        let lacking = amounts.clone().map(|(name, _)| name).filter(|it| self.node.get(it) == 0);
        self.unmodelled.extend(lacking);
        let total = modelled_resources(self.node, amounts);
        if total.is_empty() {
            self.note("jobs left out, as they want nothing that a node has");
            return Ok(());
        }
        let fewest =
            || total.iter().map(|(name, amount)| amount.div_ceil(self.node.get(name))).max();
        let nodes = past.allocation.nodes.filter(|&nodes| nodes > 0).or_else(fewest).unwrap_or(1);
        if nodes > limits::GANG_MEMBERS.into() {
            self.note("jobs left out, as they span more nodes than a gang may");
            return Ok(());
        }
        let run = self.runs.entry(past.id.clone()).and_modify(|it| *it += 1).or_insert(1);
        let id = if *run == 1 { past.id.clone() } else { format!("{}~{run}", past.id) };
        let job = job(&id, past, total, nodes);
        self.jobs.push(job.with_context(|| format!("the job {}", excerpt(&id)))?);
        Ok(())
    }

    pub fn into_trace(self, has_dates: bool) -> Trace {
        let notes = self.notes.into_iter().map(|(note, count)| format!("{note}: {count}"));
        let unmodelled = Vec::from_iter(self.unmodelled).join(", ");
        let unmodelled = (!unmodelled.is_empty())
            .then(|| format!("resources left out, as no node has them: {unmodelled}"));
        Trace { has_dates, notes: notes.chain(unmodelled).collect(), ..Trace::dated(self.jobs) }
    }
}

fn job(id: &str, past: PastJob, total: Resources, nodes: u64) -> anyhow::Result<TraceJob> {
    let longest = Span::days(limits::DURATION_DAYS);
    let whole = UnitGroup {
        time_limit: past.time_limit.filter(|&limit| limit > Span::ZERO && limit <= longest),
        labels: past.labels,
        ..UnitGroup::new(past.submit, past.duration.min(longest), 1, total)
    };
    let groups = spread(whole, nodes);
    let units = groups.iter().map(|group| group.count).sum();
    // A local time can go back an hour.
    let wait = past.start.map(|start| start.max(past.submit) - past.submit);
    let recorded = wait.map(|wait| Recorded { waits: vec![(wait, units)], preemptions: None });

    // A dot would make a tree of names such as `lab` and `lab.gpu`, which are peers.
    let queue = values::queue(&past.tenant.replace('.', "_dot_"));
    let queue = queue.map_err(|why| anyhow!("its tenant {why}"))?;
    let name = |what, text: &str| values::name(text).map_err(|why| anyhow!("its {what} {why}"));
    let user = past.user.filter(|user| !user.is_empty());
    let user: Option<Name> = user.map(|user| name("user", &user)).transpose()?;
    Ok(TraceJob { user, recorded, ..TraceJob::new(name("id", id)?, queue, groups) })
}

/// Makes a gang of a job's `whole` size, with a member for each node. What does not divide evenly
/// goes to the first members.
pub fn spread(whole: UnitGroup, nodes: u64) -> Vec<UnitGroup> {
    if nodes <= 1 {
        return vec![whole];
    }
    let remainders = whole.size.iter().map(|(_, amount)| amount % nodes);
    let bounds = Vec::from_iter(BTreeSet::from_iter(remainders.chain([0, nodes])));
    let groups = bounds.array_windows().map(|&[first, end]| {
        let part = |amount: u64| amount / nodes + u64::from(first < amount % nodes);
        let size = whole.size.iter().map(|(name, amount)| (name.clone(), part(amount))).collect();
        let count = u32::try_from(end - first).unwrap_or(u32::MAX);
        UnitGroup { count, min_count: count, size, ..whole.clone() }
    });
    groups.filter(|group| !group.size.is_empty()).collect()
}
