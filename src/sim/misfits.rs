//! Finds the jobs that the nodes could never hold, before a run spends its time on the rest.

use std::collections::BTreeMap;

use anyhow::ensure;

use super::fleet::NodeSpec;
use super::{Scenario, TraceJob, UnitGroup, export};
use crate::cluster::{Config, Name};
use crate::support::quantity;

/// The nodes as a configuration sees them.
struct Fleet<'a> {
    /// How many nodes are equal to each.
    shapes: BTreeMap<&'a NodeSpec, u64>,
    config: &'a Config,
}

impl Scenario<'_> {
    /// Returns a note on each kind of job that can never start. It fails if most jobs are such,
    /// since the figures would then be of another workload.
    pub fn check_fit(&self) -> anyhow::Result<Vec<String>> {
        let mut fleet = Fleet { shapes: BTreeMap::new(), config: &self.cluster.config };
        self.setup.nodes.iter().for_each(|node| *fleet.shapes.entry(node).or_default() += 1);
        let jobs = &self.setup.jobs;
        let (too_large, others): (Vec<_>, _) =
            jobs.iter().partition(|it| fleet.misfit(it).is_some());
        let gangs: Vec<_> = others.into_iter().filter(|job| !fleet.holds_gang(job)).collect();

        let mut notes = Vec::new();
        if let Some((job, group)) = too_large.first().and_then(|it| Some((it, fleet.misfit(it)?))) {
            let size = quantity::resources(&group.size);
            let labels = export::labels(&group.labels);
            let size = if labels.is_empty() { size } else { format!("{size} and {labels}") };
            let (count, id) = (too_large.len(), &job.id);
            notes.push(format!(
                "jobs that fit on no node: {count}; the first is {id}, which wants {size}"
            ));
        }
        if let Some(TraceJob { id, .. }) = gangs.first() {
            let count = gangs.len();
            notes.push(format!(
                "gangs that the nodes could never hold together: {count}; the first is {id}"
            ));
        }
        ensure!(
            2 * (too_large.len() + gangs.len()) <= jobs.len(),
            "most jobs could never start on these nodes, so check their number, size and labels ({})",
            notes.join("; ")
        );
        Ok(notes)
    }
}

impl Fleet<'_> {
    /// Returns the first of a job's groups whose units fit on no node.
    fn misfit<'a>(&self, job: &'a TraceJob) -> Option<&'a UnitGroup> {
        job.groups.iter().find(|group| {
            let size = self.config.counted(&group.size);
            !self.shapes.keys().any(|node| node.can_fit(&size, &group.labels))
        })
    }

    fn holds_gang(&self, job: &TraceJob) -> bool {
        let same = job.gang().find_map(|group| group.same.as_ref());
        job.gang().all(|group| self.most_units(group, same) >= group.min_count.into())
    }

    /// How many of a group's units the nodes of one domain could hold.
    fn most_units(&self, group: &UnitGroup, same: Option<&Name>) -> u64 {
        let size = self.config.counted(&group.size);
        let mut domains = BTreeMap::<_, u64>::new();
        for (node, count) in self.shapes.iter().filter(|it| it.0.can_fit(&size, &group.labels)) {
            let each = size.iter().map(|(name, amount)| node.size.get(name) / amount).min();
            let domain = same.map(|same| node.domain(same));
            *domains.entry(domain).or_default() += count * each.unwrap_or(0);
        }
        domains.remove(&Some(None));
        domains.into_values().max().unwrap_or(0)
    }
}
