//! The starvation clocks: since when each app and queue has waited below its share or guarantee.

use foldhash::HashMap;

use super::equivalence::Memo;
use crate::cluster::{AppKey, Clocks, Cluster, Entity, ReasonKind, ShareThreshold, Time};

/// The clocks as they stand at `now`. The state only learns of them at the end of a cycle,
/// so a request that is served at once logs no clock at all.
pub struct StarvationTimers {
    pub now: Time,
    /// Every entity whose clocks run now or ran before, queues first.
    entities: Vec<Entity>,
    /// The clocks that differ from those in the state.
    changed: HashMap<Entity, Clocks>,
}

impl StarvationTimers {
    /// Reads every clock that could be running.
    pub fn read_all(cluster: &Cluster, now: Time) -> Self {
        let may_differ = |entity: &Entity| {
            is_waiting(cluster, *entity) || cluster.clocks(*entity) != Clocks::default()
        };
        let index = &cluster.index;
        let queues = index.queues.values().skip(1).copied().map(Entity::Queue).filter(may_differ);
        let idle = index.clocked_apps.values().filter(|&&app| cluster.apps[app].waiting == 0);
        let apps = index.waiting_apps.values().chain(idle).copied().map(Entity::App);
        Self::read(cluster, now, queues.chain(apps).collect())
    }

    /// Reads the clocks of some entities only, which is enough for a question about them.
    pub fn read(cluster: &Cluster, now: Time, entities: Vec<Entity>) -> Self {
        let mut timers = Self { now, entities, changed: HashMap::default() };
        timers.changed = timers.changes(cluster, |_| true).into_iter().collect();
        timers
    }

    /// Reads the clocks again, and returns those that differ from the state's. An app is taken to
    /// be as it was at the first reading, unless it `has_grown`.
    pub fn changes(
        &self,
        cluster: &Cluster,
        has_grown: impl Fn(AppKey) -> bool,
    ) -> Vec<(Entity, Clocks)> {
        let mut memo = Memo::new();
        let change = |&entity: &Entity| {
            let (fair_share, min_share) = match entity {
                Entity::App(app) => {
                    let is_waiting = cluster.apps.get(app)?.waiting > 0;
                    let is_under = || is_under_trigger(cluster, entity);
                    (is_waiting && memo.get(cluster, app, is_under), false)
                }
                Entity::Queue(_) if !is_waiting(cluster, entity) => (false, false),
                Entity::Queue(_) => {
                    (is_under_trigger(cluster, entity), is_under_min(cluster, entity))
                }
            };
            let before = self.clocks(cluster, entity);
            let clocks = Clocks {
                fair_share: fair_share.then(|| before.fair_share.unwrap_or(self.now)),
                min_share: min_share.then(|| before.min_share.unwrap_or(self.now)),
            };
            (clocks != cluster.clocks(entity)).then_some((entity, clocks))
        };
        let may_differ = |entity: &&Entity| match entity {
            Entity::App(app) => has_grown(*app) || self.changed.contains_key(entity),
            Entity::Queue(_) => true,
        };
        self.entities.iter().filter(may_differ).filter_map(change).collect()
    }

    pub fn clocks(&self, cluster: &Cluster, entity: Entity) -> Clocks {
        self.changed.get(&entity).copied().unwrap_or_else(|| cluster.clocks(entity))
    }

    /// The clocks of an entity that have reached their timeout.
    pub fn starved(&self, cluster: &Cluster, entity: Entity) -> Clocks {
        self.clocks(cluster, entity).expired(&cluster.queue_of(entity).settings, self.now)
    }

    /// The next of an entity's clocks to reach its timeout, and when.
    pub fn next_timeout(&self, cluster: &Cluster, entity: Entity) -> Option<(Time, ReasonKind)> {
        let (clocks, settings) = (self.clocks(cluster, entity), &cluster.queue_of(entity).settings);
        let timeouts = [
            (clocks.fair_share, settings.fair_share_timeout, ReasonKind::FairShare),
            (clocks.min_share, settings.min_share_timeout, ReasonKind::MinShare),
        ];
        let deadlines = timeouts
            .into_iter()
            .filter_map(|(since, timeout, kind)| Some((timeout.deadline(since?)?, kind)));
        deadlines.filter(|(at, _)| *at > self.now).min()
    }

    pub fn entities(&self) -> &[Entity] {
        &self.entities
    }
}

fn is_waiting(cluster: &Cluster, entity: Entity) -> bool {
    match entity {
        Entity::Queue(queue) => cluster.queues[queue].waiting_below > 0,
        Entity::App(app) => cluster.apps[app].waiting > 0,
    }
}

/// The usage under which an entity's fair-share clock runs.
pub fn trigger(cluster: &Cluster, entity: Entity) -> ShareThreshold {
    let fair = cluster.fair_share(entity);
    let threshold = cluster.queue_of(entity).settings.fair_share_threshold;
    ShareThreshold { share: cluster.shares().scaled(&fair.share, threshold), ..fair }
}

fn is_under_trigger(cluster: &Cluster, entity: Entity) -> bool {
    trigger(cluster, entity).is_below(&cluster.load(entity).usage)
}

fn is_under_min(cluster: &Cluster, entity: Entity) -> bool {
    cluster.min_target(entity).is_some_and(|target| target.is_below(&cluster.load(entity).usage))
}
