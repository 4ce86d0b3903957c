//! The cluster's objects as they were last seen, and what has changed among them.

mod pods;
mod table;
mod watch;

use std::collections::{BTreeMap, BTreeSet};

pub use self::pods::Pods;
use self::table::Table;
pub use self::watch::{Connection, Watches};
use super::objects::{Budget, Claim, Job, Labels, Node, Pod, Volume};
use crate::cluster::Name;

#[derive(Default)]
pub struct View {
    pub pods: Pods,
    /// A node that we do not schedule on still counts for the anti-affinity of its pods.
    pub all_nodes: Table<Node>,
    /// The nodes that `--node-selector` chooses, if there is one.
    selected: Option<Table<()>>,
    /// Jobs are kept by uid.
    pub jobs: Table<Job>,
    /// Claims and budgets are kept by `NAMESPACE/NAME`.
    pub claims: Table<Claim>,
    pub budgets: Table<Budget>,
    pub volumes: Table<Volume>,
    pub namespaces: Table<Labels>,
}

/// What has changed since the changes were last taken.
#[derive(Default)]
pub struct Changes {
    /// Our own pods. Each comes with its last state, if it is gone.
    pub pods: BTreeMap<Name, Option<Pod>>,
    pub nodes: BTreeSet<String>,
    /// The namespaces in which a pod or a budget has changed.
    pub namespaces: BTreeSet<String>,
    /// Whether something else has changed that any waiting pod may depend on.
    pub has_context: bool,
}

impl View {
    pub fn node(&self, name: &str) -> Option<&Node> {
        let is_selected = self.selected.as_ref().is_none_or(|it| it.get(name).is_some());
        self.all_nodes.get(name).filter(|_| is_selected)
    }

    /// The nodes that we schedule on.
    pub fn nodes(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.all_nodes.rows.keys().filter_map(|name| Some((name.as_str(), self.node(name)?)))
    }

    pub fn job_of(&self, pod: &Pod) -> Option<&Job> {
        self.jobs.get(pod.job_uid()?)
    }

    pub fn take_changes(&mut self) -> Changes {
        use std::mem::take;
        let mut changes = take(&mut self.pods.changes);
        changes.nodes = take(&mut self.all_nodes.changed);
        changes.nodes.extend(self.selected.iter_mut().flat_map(|it| take(&mut it.changed)));
        let budgets = take(&mut self.budgets.changed);
        changes.namespaces.extend(budgets.iter().map(|it| super::objects::namespace_of(it).into()));
        let others = [
            take(&mut self.claims.changed),
            take(&mut self.volumes.changed),
            take(&mut self.namespaces.changed),
        ];
        changes.has_context |= others.iter().any(|keys| !keys.is_empty())
            || (!changes.nodes.is_empty() && self.pods.repelling().next().is_some());

        let jobs = take(&mut self.jobs.changed);
        if !jobs.is_empty() {
            let of_jobs =
                self.pods.waiting().filter(|it| it.job_uid().is_some_and(|uid| jobs.contains(uid)));
            changes.pods.extend(of_jobs.map(|pod| (pod.id.clone(), None)));
        }
        changes
    }
}
