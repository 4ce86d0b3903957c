//! Turns a configuration into the tree of queues, with the settings that each one inherits.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Included, Unbounded};

use imbl::OrdMap;

use super::global::Config;
use super::queue::{Defaults, OnDemand, Policy, QueueConfig, Settings};
use super::queue_mapping::check_mapping_rules;
use super::queue_name::{DEFAULT_LEAF, ROOT, lineage, parent_of};
use super::validate::{check_fraction, check_queue};
use crate::cluster::types::{Name, Refusal, limits};

/// The queues of a configuration by name, implied ones included. Parents sort before children.
pub type Tree = BTreeMap<Name, Settings>;

impl Config {
    /// Checks the configuration and works out what each queue inherits.
    pub fn tree(&self) -> Result<Tree, Refusal> {
        self.tree_under(&Defaults::CURRENT)
    }

    /// Whether the queue is written in the configuration, or implied by one that is.
    pub fn declares(&self, queue: &str) -> bool {
        let below = format!("{queue}.");
        let next = self.queues.range::<str, _>((Included(&*below), Unbounded)).next();
        matches!(queue, ROOT | DEFAULT_LEAF)
            || self.queues.contains_key(queue)
            || next.is_some_and(|(name, _)| name.starts_with(&below))
    }

    pub(in crate::cluster) fn tree_under(&self, defaults: &Defaults) -> Result<Tree, Refusal> {
        let threshold = self.preemption.utilization_threshold;
        check_fraction("preemption.utilization_threshold", threshold)?;
        check_mapping_rules(&self.placement)?;
        let mut names = BTreeSet::from([ROOT]);
        for (name, queue) in &self.queues {
            check_queue(name, queue)?;
            names.extend(lineage(name));
            if names.len() > limits::QUEUES {
                let why = format!("has more than {} queues, ancestors included", limits::QUEUES);
                return Err(Refusal::invalid("queues", why));
            }
        }
        if names.len() == 1 {
            names.insert(DEFAULT_LEAF);
        }

        let parents: BTreeSet<_> = names.iter().filter_map(|name| parent_of(name)).collect();
        let mut tree = Tree::new();
        let unwritten = QueueConfig::default();
        for name in names {
            let own = self.queues.get(name).unwrap_or(&unwritten);
            let is_parent = parents.contains(name) || own.parent == Some(true);
            let above = parent_of(name).map(|parent| &tree[parent]);
            let settings = own.inherit(defaults, above, is_parent);
            if is_parent && settings.policy == Policy::Fifo {
                let why = format!("fifo is for leaves only, and {name} is a parent");
                return Err(Refusal::invalid(format!("queues.{name}.policy"), why));
            }
            tree.insert(Name::known(name), settings);
        }
        Ok(tree)
    }

    /// Builds the tree with the on-demand queues added, except those that no longer have a parent.
    pub(in crate::cluster) fn tree_with(
        &self,
        defaults: &Defaults,
        on_demand: &OrdMap<Name, bool>,
    ) -> Result<Tree, Refusal> {
        let mut tree = self.tree_under(defaults)?;
        for (name, &is_parent) in on_demand {
            let above = parent_of(name).and_then(|parent| tree.get(parent));
            if let Some(above) = above.filter(|it| it.is_parent && !tree.contains_key(name)) {
                tree.insert(
                    name.clone(),
                    self.on_demand_settings(defaults, name, above, is_parent),
                );
            }
        }
        Ok(tree)
    }

    /// The settings of an on-demand queue whose parent has the settings `above`.
    pub(in crate::cluster) fn on_demand_settings(
        &self,
        defaults: &Defaults,
        name: &str,
        above: &Settings,
        is_parent: bool,
    ) -> Settings {
        let table = lineage(name).find_map(|queue| self.queues.get(queue)?.on_demand.clone());
        let OnDemand { weight, min, max, max_running_apps, policy } = table.unwrap_or_default();
        let policy = policy.filter(|&policy| !is_parent || policy != Policy::Fifo);
        let own = QueueConfig { weight, min, max, max_running_apps, policy, ..Default::default() };
        own.inherit(defaults, Some(above), is_parent)
    }
}
