//! The limits on running apps, and on the masters' part of a leaf.

use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{Entity, QueueKey, Request};
use crate::cluster::types::Name;

/// A `max_running_apps` that has been reached.
pub struct AppLimitReached {
    pub of: LimitScope,
    pub running: u32,
    pub limit: u32,
}

pub enum LimitScope {
    Queue(Name),
    User(Name),
}

impl Cluster {
    /// The limit that keeps one more app of this leaf and user from running, if any does.
    pub fn app_limit_reached(
        &self,
        leaf: QueueKey,
        user: Option<&Name>,
    ) -> Option<AppLimitReached> {
        let of_queue = |&key: &QueueKey| {
            let queue = &self.queues[key];
            let running = self.queues[key].running_below;
            let limit = queue.settings.max_running_apps.filter(|&limit| running >= limit)?;
            Some(AppLimitReached { of: LimitScope::Queue(queue.name.clone()), running, limit })
        };
        let of_user = || {
            let running = self.index.running_by_user.get(user?).copied().unwrap_or(0);
            let own = self.config.users.get(user?).and_then(|user| user.max_running_apps);
            let limit = own.or(self.config.max_running_apps_per_user);
            let limit = limit.filter(|&limit| running >= limit)?;
            Some(AppLimitReached { of: LimitScope::User(user?.clone()), running, limit })
        };
        self.queues[leaf].path.iter().rev().find_map(of_queue).or_else(of_user)
    }

    /// The resource in which one more unit would take its leaf's masters past their cap, and that
    /// cap. The first master is always allowed, or a small leaf could never start anything.
    pub fn master_cap_passed(&self, request: &Request) -> Option<(usize, f64)> {
        let key = request.spec.master.then(|| self.apps[request.app].queue)?;
        let leaf = &self.queues[key];
        let part = self.queues[key].settings.max_master_share;
        if part == 1.0 || leaf.masters.positive().is_empty() {
            return None;
        }
        let cap = self.shares().scaled(&self.shares()[key].fair.share, part);
        let counted = self.fair_share(Entity::App(request.app)).counted & request.ask.kinds;
        let passed = |&kind: &usize| (leaf.masters[kind] + request.ask[kind]) as f64 > cap[kind];
        counted.into_iter().find(passed).map(|kind| (kind, cap[kind]))
    }
}
