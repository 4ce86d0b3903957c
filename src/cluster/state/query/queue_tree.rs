//! Checks changes to the tree of queues. A command asks before it logs one, and `apply` asks again.

use imbl::OrdMap;

use crate::cluster::config::{Tree, check_queue_name, lineage};
use crate::cluster::log::event::Configured;
use crate::cluster::state::cluster::Cluster;
use crate::cluster::types::{ConflictKind, Name, Refusal, limits};

/// How many apps a conflict names before it counts the rest.
const APPS_NAMED: usize = 20;

impl Cluster {
    pub fn is_on_demand(&self, queue: &str) -> bool {
        self.on_demand.contains_key(queue)
    }

    /// The queues that must be made for `leaf` to exist, from the top down, or why they cannot be.
    pub(in crate::cluster) fn queues_to_make(&self, leaf: &str) -> Result<Vec<Name>, Refusal> {
        check_queue_name("queue", leaf)?;
        let lacking = lineage(leaf).take_while(|name| self.queue_key(name).is_none());
        let lacking: Vec<_> = lacking.map(Name::known).collect();
        let above = lineage(leaf).find_map(|name| self.queue_key(name)).expect("root is there");
        if !lacking.is_empty() && self.queues[above].is_leaf() {
            let why = format!("{leaf} cannot be made, as {} is a leaf", self.queues[above].name);
            return Err(Refusal::invalid("queue", why));
        }
        if self.queues.len() + lacking.len() > limits::QUEUES {
            let why = format!("the cluster is at its limit of {} queues", limits::QUEUES);
            return Err(Refusal::conflict(ConflictKind::LimitReached, "queue", why));
        }
        Ok(lacking.into_iter().rev().collect())
    }

    /// The queues once `event` is applied, or why it cannot be.
    pub(in crate::cluster) fn tree_after(&self, event: &Configured) -> Result<Tree, Refusal> {
        event.moved.values().try_for_each(|leaf| check_queue_name("queues", leaf))?;
        let tree = event.config.tree_with(&event.defaults, &self.on_demand_with(event))?;
        if !event.moved.is_empty() && tree.len() > limits::QUEUES {
            let why = format!("a queue for each user would be more than {} in all", limits::QUEUES);
            return Err(Refusal::conflict(ConflictKind::LimitReached, "queues", why));
        }
        self.check_apps_keep_leaves(&tree, event)?;
        Ok(tree)
    }

    /// The queues on demand, with the leaves that `event` moves apps to.
    pub(in crate::cluster) fn on_demand_with(&self, event: &Configured) -> OrdMap<Name, bool> {
        let mut on_demand = self.on_demand.clone();
        on_demand.extend(event.moved.values().map(|leaf| (leaf.clone(), false)));
        on_demand
    }

    fn check_apps_keep_leaves(&self, tree: &Tree, event: &Configured) -> Result<(), Refusal> {
        let is_leaf = |name| tree.get(name).is_some_and(|settings| !settings.is_parent);
        if self.queues.iter().all(|(_, queue)| queue.app_count == 0 || is_leaf(&queue.name)) {
            return Ok(());
        }
        let apps = self.index.apps.values().map(|&app| &self.apps[app]);
        let mut orphaned = apps.filter(|app| app.finished.is_none()).filter_map(|app| {
            let queue = event.moved.get(&app.id).unwrap_or(&app.spec.queue);
            let fate = match tree.get(queue) {
                None => "be removed",
                Some(settings) if settings.is_parent => "get children",
                Some(_) => return None,
            };
            Some(format!("{} (in {queue}, which would {fate})", app.id))
        });
        let named: Vec<_> = orphaned.by_ref().take(APPS_NAMED).collect();
        let rest = match orphaned.count() {
            _ if named.is_empty() => return Ok(()),
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        let why =
            format!("these unfinished apps would lose their leaf: {}{rest}", named.join(", "));
        Err(Refusal::conflict(ConflictKind::LeafInUse, "queues", why))
    }
}
