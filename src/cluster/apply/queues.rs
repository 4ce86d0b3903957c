//! Applying a configuration, and the starvation clocks.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Applied, Inconsistent, missing};
use crate::cluster::config::{Tree, lineage, parent_of};
use crate::cluster::event::{Configured, StarvationChanged};
use crate::cluster::{AppKey, Clocks, Cluster, Queue, QueueKey};

impl Cluster {
    pub(super) fn configured(&mut self, event: &Configured) -> Applied {
        let tree = event.config.tree().map_err(|refusal| Inconsistent(refusal.to_string()))?;
        self.check_apps_keep_their_leaves(&tree).map_err(|why| Inconsistent(why.to_string()))?;
        self.config = Arc::new(event.config.clone());
        self.config_version = self.seq;
        if event.from_file {
            self.config_file = Some(self.config.clone());
        }
        self.plant(tree);
        Ok(())
    }

    /// Makes the queues those of `tree`. A name fixes a queue's ancestors, so the queues that
    /// stay keep their keys, loads and clocks.
    pub(in crate::cluster) fn plant(&mut self, tree: Tree) {
        self.uproot_all_but(&tree);
        let mut children = BTreeMap::<QueueKey, Vec<QueueKey>>::new();
        for (name, settings) in tree {
            let parent = parent_of(&name).map(|parent| self.index.queues[parent]);
            let key = self.queue_key(&name).unwrap_or_else(|| {
                let above =
                    parent.map(|parent| self.queues[parent].path.clone()).unwrap_or_default();
                self.queues.insert(|key| Queue {
                    name: name.clone(),
                    path: above.iter().copied().chain([key]).collect(),
                    children: Arc::default(),
                    settings: Arc::default(),
                    load: Default::default(),
                    clocks: Clocks::default(),
                    active: Default::default(),
                    active_weight: Default::default(),
                    active_below: 0,
                    waiting_below: 0,
                })
            });
            self.queues[key].settings = Arc::new(settings);
            self.index.queues.insert(name, key);
            children.entry(key).or_default();
            if let Some(parent) = parent {
                children.entry(parent).or_default().push(key);
            }
        }
        for (parent, children) in children {
            self.queues[parent].children = children.into();
        }
        self.shares = Arc::default();
    }

    fn uproot_all_but(&mut self, tree: &Tree) {
        // A finished app may still have containers, which go on counting for the queues above.
        let homeless = |(key, _): &(AppKey, _)| !tree.contains_key(&self.leaf(*key).name);
        for app in self.apps.iter().filter(homeless).map(|(key, _)| key).collect::<Vec<_>>() {
            let above = lineage(&self.leaf(app).name).find(|name| tree.contains_key(*name));
            self.apps[app].queue = self.index.queues[above.expect("every tree has a root")];
        }
        for (name, key) in self.index.queues.clone() {
            if !tree.contains_key(&name) {
                self.index.queues.remove(&name);
                self.queues.remove(key);
            }
        }
    }

    pub(super) fn starvation_changed(&mut self, event: &StarvationChanged) -> Applied {
        let clocks = Clocks { fair_share: event.fair_share, min_share: event.min_share };
        if let Some(app) = &event.app {
            self.set_app_clocks(self.known_app(app)?, clocks);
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
