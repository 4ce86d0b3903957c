//! The limits on running apps, and on the masters' part of a leaf.

use std::iter::repeat_n;

use crate::cluster::log::AppSpec;
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::indexes::AppCount;
use crate::cluster::state::model::{AppKey, Entity, QueueKey, Request, Role};
use crate::cluster::types::{Amounts, Name};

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
    /// The limit that keeps one more such app from running in this leaf, if any does.
    pub fn app_limit_reached(&self, leaf: QueueKey, app: &AppSpec) -> Option<AppLimitReached> {
        self.counts(leaf, app).find_map(|count| {
            let (running, limit) = self.reached(&count)?;
            let of = match count {
                AppCount::Below(queue) => LimitScope::Queue(self.queues[queue].name.clone()),
                AppCount::OfUser(user) => LimitScope::User(user.name),
            };
            Some(AppLimitReached { of, running, limit })
        })
    }

    pub(in crate::cluster) fn may_admit(&self, app: AppKey) -> bool {
        let app = &self.apps[app];
        self.counts(app.queue, &app.spec).all(|count| self.reached(&count).is_none())
    }

    /// Whether the nodes could hold a held app's request, or its gang, if they were empty.
    pub fn could_fit_if_admitted(&self, request: &Request) -> bool {
        match self.demand_of(request) {
            Some(demand) => self.could_fit_gang(request.app, &demand.shape),
            None => self.look_for_node(request).is_met,
        }
    }

    /// The counts that an app is in once it runs.
    pub(in crate::cluster) fn counts_of(&self, app: AppKey) -> Vec<AppCount> {
        self.counts(self.apps[app].queue, &self.apps[app].spec).collect()
    }

    /// The counts that are at their limit with this app, and would have room without it.
    pub(in crate::cluster) fn counts_filled_by(&self, app: AppKey) -> Vec<AppCount> {
        let mut counts = self.counts_of(app);
        let is_just_full = |count: &_| self.reached(count).is_some_and(|(at, limit)| at == limit);
        counts.retain(|count| self.apps[app].is_running() && is_just_full(count));
        counts
    }

    /// The earliest held app in any of `counts` for which every limit has room.
    pub(in crate::cluster) fn next_to_admit(&self, counts: &[AppCount]) -> Option<AppKey> {
        let earliest = |count| self.index.first_held.values(count).find(|it| self.may_admit(it.1));
        let with_room = counts.iter().filter(|count| self.reached(count).is_none());
        with_room.filter_map(earliest).min().map(|&(_, app)| app)
    }

    fn counts(&self, leaf: QueueKey, app: &AppSpec) -> impl Iterator<Item = AppCount> {
        let upwards = self.queues[leaf].path.iter().rev().copied();
        upwards.map(AppCount::Below).chain(app.counted_user().map(AppCount::OfUser))
    }

    /// How many apps run and how many may, if no more may.
    fn reached(&self, count: &AppCount) -> Option<(u32, u32)> {
        let (running, limit) = match count {
            AppCount::Below(queue) => {
                let queue = &self.queues[*queue];
                (queue.running_below, queue.settings.max_running_apps?)
            }
            AppCount::OfUser(user) => {
                let own = self.config.users.get(&user.name).and_then(|user| user.max_running_apps);
                let limit = own.or(self.config.max_running_apps_per_user)?;
                (self.index.running_by_user.get(user).copied().unwrap_or(0), limit)
            }
        };
        (running >= limit).then_some((running, limit))
    }

    /// The resource in which one more unit, or a gang, would take its leaf's masters past their cap,
    /// and that cap. The first is always allowed, or a small leaf could never start anything.
    pub fn master_cap_passed(&self, request: &Request) -> Option<(usize, f64)> {
        let key = request.spec.master.then(|| self.apps[request.app].queue)?;
        let leaf = &self.queues[key];
        let part = self.queues[key].settings.max_master_share;
        if part == 1.0 || leaf.masters.positive().is_empty() {
            return None;
        }
        let cap = self.shares().scaled(&self.shares()[key].fair.share, part);
        let mut asked = request.ask.amounts;
        if request.role == Role::Lead {
            let masters = self.gang_parts(request.app).filter(|(_, part)| part.spec.master);
            let asks = masters.flat_map(|(_, it)| repeat_n(&it.ask, it.pending_members() as usize));
            asked = asks.fold(Amounts::default(), |sum, ask| sum + ask);
        }
        let counted = self.fair_share(Entity::App(request.app)).counted & asked.positive();
        let passed = |&kind: &usize| (leaf.masters[kind] + asked[kind]) as f64 > cap[kind];
        counted.into_iter().find(passed).map(|kind| (kind, cap[kind]))
    }
}
