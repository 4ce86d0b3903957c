//! Applies a configuration, the on-demand queues and the starvation clocks.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::error::{ApplyResult, Inconsistent, ensure, missing};
use crate::cluster::config::{Settings, Tree, lineage, parent_of};
use crate::cluster::log::AuditRow;
use crate::cluster::log::event::{Configured, QueueMade, QueueRef, StarvationChanged};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{AppKey, Clocks, Footprint, Queue, QueueKey};
use crate::cluster::types::{Name, Refusal};

fn inconsistent(refusal: Refusal) -> Inconsistent {
    Inconsistent(refusal.to_string())
}

impl Cluster {
    pub(super) fn configured(
        &mut self,
        event: &Configured,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        let declared = event.config.tree_under(&event.defaults).map_err(inconsistent)?;
        let tree = self.tree_after(event).map_err(inconsistent)?;
        if event.config.usage_half_life != self.config.usage_half_life {
            self.accrue_all_histories();
        }
        self.config = Arc::new(event.config.clone());
        self.defaults = Arc::new(event.defaults.clone());
        self.rules = event.rules;
        self.config_version = self.seq;
        if event.from_file {
            self.config_file = Some(self.config.clone());
        }
        let stays = |(name, _): &(Name, _)| tree.contains_key(name) && !declared.contains_key(name);
        self.on_demand = self.on_demand_with(event).into_iter().filter(stays).collect();
        self.set_tree(tree);
        for (app, leaf) in &event.moved {
            let app = self.require_app(app)?;
            let leaf = self
                .queue_key(leaf)
                .filter(|&it| self.queues[it].parent() == Some(self.apps[app].queue));
            let leaf = leaf.ok_or_else(|| missing("child for", &self.apps[app].id))?;
            self.move_app(app, leaf, audit_rows);
        }
        Ok(())
    }

    /// Makes the queues those of `tree`. A name fixes a queue's ancestors, so the queues that
    /// stay keep their keys, loads and clocks.
    pub(in crate::cluster) fn set_tree(&mut self, tree: Tree) {
        self.remove_queues_except(&tree);
        let mut children = BTreeMap::<QueueKey, Vec<QueueKey>>::new();
        for (name, settings) in tree {
            let key = self.set_queue(&name, settings);
            self.queues[key].footprint.on_demand_queues = 0;
            if self.is_on_demand(&name) {
                self.edit_above(key, |queue| queue.footprint += Footprint::QUEUE);
            }
            children.entry(key).or_default();
            if let Some(parent) = self.queues[key].parent() {
                children.entry(parent).or_default().push(key);
            }
        }
        self.index.vacant_queues.clear();
        for (parent, children) in children {
            self.set_children(parent, children);
        }
        self.regroup_peers();
    }

    /// Inserts or updates a queue. Its parent must exist already.
    fn set_queue(&mut self, name: &Name, settings: Settings) -> QueueKey {
        let key = self.queue_key(name).unwrap_or_else(|| {
            let history = self.take_retired_history(name);
            let parent = parent_of(name).map(|parent| &self.queues[self.index.queues[parent]]);
            let above = parent.map(|parent| parent.path.clone()).unwrap_or_default();
            self.queues.insert(|key| Queue {
                name: name.clone(),
                path: above.iter().copied().chain([key]).collect(),
                children: Arc::default(),
                settings: Arc::default(),
                load: Default::default(),
                history,
                clocks: Clocks::default(),
                active: Default::default(),
                holders: Default::default(),
                active_weights: Default::default(),
                active_below: 0,
                waiting_below: 0,
                pending_apps: Default::default(),
                running_below: 0,
                app_count: 0,
                masters: Default::default(),
                footprint: Default::default(),
            })
        });
        self.queues[key].settings = Arc::new(settings);
        self.index.queues.insert(name.clone(), key);
        key
    }

    fn set_children(&mut self, parent: QueueKey, children: Vec<QueueKey>) {
        self.queues[parent].children = children.into();
        self.update_vacancy(parent);
    }

    fn edit_above(&mut self, key: QueueKey, edit: impl Fn(&mut Queue)) {
        let path = self.queues[key].path.clone();
        path[..path.len() - 1].iter().for_each(|&above| edit(&mut self.queues[above]));
    }

    pub(super) fn update_vacancy(&mut self, key: QueueKey) {
        let queue = &self.queues[key];
        if !self.is_on_demand(&queue.name) {
            return;
        }
        if queue.app_count == 0 && queue.children.is_empty() {
            self.index.vacant_queues.insert(queue.name.clone());
        } else {
            self.index.vacant_queues.remove(&queue.name);
        }
    }

    pub(super) fn queue_made(&mut self, event: &QueueMade) -> ApplyResult {
        let name = &event.queue;
        let lacking = self.queues_to_make(name).map_err(inconsistent)?;
        ensure(lacking.len() == 1, "the queue is already there, or its parent is not")?;
        let parent = self.index.queues[parent_of(name).expect("root is always there")];
        let above = &self.queues[parent].settings;
        let settings = self.config.on_demand_settings(&self.defaults, name, above, event.parent);
        self.on_demand.insert(name.clone(), event.parent);
        let key = self.set_queue(name, settings);
        self.update_vacancy(key);
        self.join_peers(key);
        self.edit_above(key, |queue| queue.footprint += Footprint::QUEUE);

        let mut children = self.queues[parent].children.to_vec();
        children.insert(children.partition_point(|&other| self.queues[other].name < *name), key);
        self.set_children(parent, children);
        Ok(())
    }

    pub(super) fn queue_removed(&mut self, QueueRef { queue: name }: &QueueRef) -> ApplyResult {
        ensure(self.index.vacant_queues.remove(name).is_some(), "it is no empty queue on demand")?;
        self.on_demand.remove(name);
        let key = self.index.queues.remove(name).expect("a vacant queue is there");
        self.retire_history(key);
        self.leave_peers(key);
        self.edit_above(key, |queue| queue.footprint -= Footprint::QUEUE);
        let parent = self.queues.remove(key).parent().expect("root is declared");
        let others = self.queues[parent].children.iter().copied().filter(|&child| child != key);
        self.set_children(parent, others.collect());
        Ok(())
    }

    fn remove_queues_except(&mut self, tree: &Tree) {
        if self.index.queues.keys().all(|name| tree.contains_key(name)) {
            return;
        }
        // A finished app may still have containers, which go on counting for the queues above.
        let is_orphaned = |(key, _): &(AppKey, _)| !tree.contains_key(&self.leaf(*key).name);
        for app in self.apps.iter().filter(is_orphaned).map(|(key, _)| key).collect::<Vec<_>>() {
            let above = lineage(&self.leaf(app).name).find(|name| tree.contains_key(*name));
            let above = self.index.queues[above.expect("every tree has a root")];
            self.apps[app].queue = above;
            self.queues[above].app_count += 1;
        }
        for (name, key) in self.index.queues.clone() {
            if !tree.contains_key(&name) {
                self.index.queues.remove(&name);
                self.retire_history(key);
                self.queues.remove(key);
            }
        }
    }

    pub(super) fn starvation_changed(&mut self, event: &StarvationChanged) -> ApplyResult {
        let clocks = Clocks { fair_share: event.fair_share, min_share: event.min_share };
        if let Some(app) = &event.app {
            self.set_app_clocks(self.require_app(app)?, clocks);
        } else {
            let queue =
                self.queue_key(&event.queue).ok_or_else(|| missing("queue", &event.queue))?;
            self.queues[queue].clocks = clocks;
        }
        Ok(())
    }

    pub(in crate::cluster) fn set_app_clocks(&mut self, key: AppKey, clocks: Clocks) {
        let app = &mut self.apps[key];
        app.clocks = clocks;
        if clocks == Clocks::default() {
            self.index.clocked_apps.remove(&app.seq);
        } else {
            self.index.clocked_apps.insert(app.seq, key);
        }
    }
}
