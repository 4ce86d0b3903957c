//! The starvation clocks: since when each app and queue has waited below its share or guarantee.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::equivalence::Memo;
use crate::cluster::{AppKey, Clocks, Cluster, Entity, ReasonKind, ShareThreshold, Time};

/// The clocks as they stand at `now`. The state only learns of them at the end of a cycle,
/// so a request that is served at once logs no clock at all.
pub struct StarvationTimers {
    pub now: Time,
    /// The entities that were read, queues first. Any other is as the state has it.
    entities: Vec<Entity>,
    /// The clocks that differ from those in the state.
    changed: HashMap<Entity, Clocks>,
}

impl StarvationTimers {
    /// Reads every clock that could be running.
    pub fn read_all(cluster: &Cluster, now: Time) -> Self {
        let index = &cluster.index;
        let idle = index.clocked_apps.values().filter(|&&app| cluster.apps[app].waiting == 0);
        let apps = index.waiting_apps.values().chain(idle).copied().map(Entity::App);
        Self::read(cluster, now, clocked_queues(cluster).chain(apps).collect())
    }

    /// Reads the clocks of some entities only, which is enough for a question about them.
    pub fn read(cluster: &Cluster, now: Time, entities: Vec<Entity>) -> Self {
        let mut timers = Self { now, entities, changed: HashMap::default() };
        timers.changed = timers.changes_of(cluster, &timers.entities).into_iter().collect();
        timers
    }

    /// Reads the clocks again, and returns those that differ from the state's: queues by name, and
    /// then apps by age. An app is taken to be as it was at the first reading, unless it has `grown`.
    pub fn changes(
        &self,
        cluster: &Cluster,
        grown: impl Iterator<Item = AppKey>,
    ) -> Vec<(Entity, Clocks)> {
        let app = |entity: &Entity| if let Entity::App(app) = *entity { Some(app) } else { None };
        let apps = self.changed.keys().filter_map(app).chain(grown);
        let apps: BTreeMap<_, _> =
            apps.filter_map(|app| Some((cluster.apps.get(app)?.seq, Entity::App(app)))).collect();
        let queues = self.entities.iter().copied().take_while(|entity| app(entity).is_none());
        self.changes_of(cluster, &queues.chain(apps.into_values()).collect::<Vec<_>>())
    }

    fn changes_of(&self, cluster: &Cluster, entities: &[Entity]) -> Vec<(Entity, Clocks)> {
        let mut memo = Memo::new();
        let change = |&entity: &Entity| {
            let (fair_share, min_share) = match entity {
                Entity::App(app) => {
                    let is_under = || is_under_trigger(cluster, entity);
                    (is_waiting(cluster, entity) && memo.get(cluster, app, is_under), false)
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
        entities.iter().filter_map(change).collect()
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

/// The queues whose clocks run or may have to start.
pub fn clocked_queues(cluster: &Cluster) -> impl Iterator<Item = Entity> {
    let below_root = cluster.index.queues.values().skip(1).copied().map(Entity::Queue);
    below_root.filter(|&it| is_waiting(cluster, it) || cluster.clocks(it) != Clocks::default())
}

/// Whether the clock of a waiting app has to start or to stop.
pub fn is_outdated(cluster: &Cluster, app: AppKey) -> bool {
    cluster.apps[app].clocks.fair_share.is_some() != is_under_trigger(cluster, Entity::App(app))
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
