//! The starvation clocks.

use foldhash::HashMap;

use crate::cluster::{Clocks, Cluster, Entity, Mark, ReasonKind, Time};

/// The clocks as they stand when looked at. The state only learns of them at the end of a cycle,
/// so a request that is served at once logs no clock at all.
pub struct Look {
    pub now: Time,
    /// Every entity whose clocks run now or ran before, queues first.
    looked_at: Vec<Entity>,
    running: HashMap<Entity, Clocks>,
}

impl Look {
    pub fn first(cluster: &Cluster, now: Time) -> Self {
        let has_news = |entity: &Entity| {
            is_waiting(cluster, *entity) || cluster.clocks(*entity) != Clocks::default()
        };
        let index = &cluster.index;
        let queues = index.queues.values().skip(1).copied().map(Entity::Queue).filter(has_news);
        let idle = index.clocked_apps.values().filter(|&&app| cluster.apps[app].waiting == 0);
        let apps = index.waiting_apps.values().chain(idle).copied().map(Entity::App);
        Self::at(cluster, now, queues.chain(apps).collect())
    }

    /// Looks at some entities only, for a question about them.
    pub fn at(cluster: &Cluster, now: Time, looked_at: Vec<Entity>) -> Self {
        let tick = |&entity| (entity, tick(cluster, entity, cluster.clocks(entity), now));
        let running = looked_at.iter().map(tick).filter(|(_, clocks)| *clocks != Clocks::default());
        Self { now, running: running.collect(), looked_at }
    }

    /// The second look: the clocks that now differ from those in the state.
    pub fn changes(&self, cluster: &Cluster) -> Vec<(Entity, Clocks)> {
        let remains = |entity: &&Entity| match entity {
            Entity::App(app) => cluster.apps.get(*app).is_some(),
            Entity::Queue(_) => true,
        };
        let again = |&entity| (entity, tick(cluster, entity, self.clocks(entity), self.now));
        let clocks = self.looked_at.iter().filter(remains).map(again);
        clocks.filter(|(entity, clocks)| *clocks != cluster.clocks(*entity)).collect()
    }

    pub fn clocks(&self, entity: Entity) -> Clocks {
        self.running.get(&entity).copied().unwrap_or_default()
    }

    /// The clocks of an entity that have reached their timeout.
    pub fn starved(&self, cluster: &Cluster, entity: Entity) -> Clocks {
        let Some(clocks) = self.running.get(&entity) else { return Clocks::default() };
        clocks.run_out(&cluster.queue_of(entity).settings, self.now)
    }

    /// The next of an entity's clocks to reach its timeout, and when.
    pub fn next_alarm(&self, cluster: &Cluster, entity: Entity) -> Option<(Time, ReasonKind)> {
        let (clocks, settings) = (self.clocks(entity), &cluster.queue_of(entity).settings);
        let alarms = [
            (clocks.fair_share, settings.fair_share_timeout, ReasonKind::FairShare),
            (clocks.min_share, settings.min_share_timeout, ReasonKind::MinShare),
        ];
        let ringing = alarms
            .into_iter()
            .filter_map(|(since, timeout, kind)| Some((timeout.deadline(since?)?, kind)));
        ringing.filter(|(at, _)| *at > self.now).min()
    }

    pub fn entities(&self) -> &[Entity] {
        &self.looked_at
    }
}

fn is_waiting(cluster: &Cluster, entity: Entity) -> bool {
    match entity {
        Entity::Queue(queue) => cluster.queues[queue].waiting_below > 0,
        Entity::App(app) => cluster.apps[app].waiting > 0,
    }
}

/// The mark under which an entity's fair-share clock runs.
pub fn trigger(cluster: &Cluster, entity: Entity) -> Mark {
    let fair = cluster.fair_share(entity);
    let threshold = cluster.queue_of(entity).settings.fair_share_threshold;
    Mark { share: cluster.shares().scaled(&fair.share, threshold), ..fair }
}

fn tick(cluster: &Cluster, entity: Entity, before: Clocks, now: Time) -> Clocks {
    if !is_waiting(cluster, entity) {
        return Clocks::default();
    }
    let usage = &cluster.load(entity).usage;
    let under_min = cluster.min_target(entity).is_some_and(|target| target.is_below(usage));
    Clocks {
        fair_share: trigger(cluster, entity)
            .is_below(usage)
            .then(|| before.fair_share.unwrap_or(now)),
        min_share: under_min.then(|| before.min_share.unwrap_or(now)),
    }
}
