//! The floors' verdicts on single containers, and which of them growth could overturn.

use std::sync::Arc;

use crate::cluster::{Amounts, AppKey, Cluster, Entity, QueueKey, Size};
use crate::planner::floors::Guard;

/// No floor lets an entity give anything unless this holds.
pub fn is_over_share(cluster: &Cluster, entity: Entity) -> bool {
    cluster.fair_share(entity).is_above(&cluster.load(entity).settled)
}

#[derive(Default)]
struct Shield {
    /// Its floors as they are for the claimant that they yield to most, or `None` while it is not
    /// over its share. They may date from before it lost victims, when it could give more.
    guard: Option<Box<Guard>>,
    /// From the guard. It settles most verdicts, which are asked for every container there is.
    plenty: Amounts,
    is_current: bool,
    has_offered: bool,
    /// The sizes that it could not give.
    refused: Vec<Arc<Size>>,
    /// Whether it has ruled out a set of victims.
    binding: bool,
}

impl Shield {
    fn allows(&mut self, cluster: &Cluster, entity: Entity, size: &Size) -> bool {
        if !std::mem::replace(&mut self.is_current, true) {
            self.guard = is_over_share(cluster, entity)
                .then(|| Box::new(Guard::new(cluster, entity, 0, true)));
            self.plenty = self.guard.as_deref().map(Guard::plenty).unwrap_or_default();
        }
        size.kinds.any(|kind| size[kind] < self.plenty[kind])
            || self.guard.as_ref().is_some_and(|guard| guard.allows([size].into_iter()))
    }

    fn refuses(&mut self, cluster: &Cluster, entity: Entity, size: &Arc<Size>) -> bool {
        if self.refused.iter().any(|known| Arc::ptr_eq(known, size)) {
            return true;
        }
        let refuses = !self.allows(cluster, entity, size);
        self.has_offered |= !refuses;
        if refuses {
            self.refused.push(size.clone());
        }
        refuses
    }
}

/// By the slot of the app or queue.
#[derive(Default)]
pub struct Shields {
    apps: Vec<Shield>,
    queues: Vec<Shield>,
    /// Each app's leaf, close together.
    leaves: Vec<Option<QueueKey>>,
    tightened: bool,
}

impl Shields {
    fn of(&mut self, cluster: &Cluster, entity: Entity) -> &mut Shield {
        if self.queues.is_empty() {
            self.apps.resize_with(cluster.apps.slots(), Shield::default);
            self.queues.resize_with(cluster.queues.slots(), Shield::default);
            self.leaves.resize(cluster.apps.slots(), None);
        }
        match entity {
            Entity::App(app) => &mut self.apps[app.slot()],
            Entity::Queue(queue) => &mut self.queues[queue.slot()],
        }
    }

    /// The app's leaf, and the fork nearest to the root at which a container of this size might
    /// be taken. `None` if the app itself cannot give it.
    pub fn least_fork(
        &mut self,
        cluster: &Cluster,
        app: AppKey,
        size: &Arc<Size>,
    ) -> Option<(QueueKey, usize)> {
        if self.refuses(cluster, Entity::App(app), size) {
            return None;
        }
        let leaf = *self.leaves[app.slot()].get_or_insert_with(|| cluster.apps[app].queue);
        let mut below_root = cluster.queues[leaf].path[1..].iter();
        let lowest =
            below_root.rposition(|&queue| self.refuses(cluster, Entity::Queue(queue), size));
        Some((leaf, lowest.map_or(0, |index| index + 1)))
    }

    fn refuses(&mut self, cluster: &Cluster, entity: Entity, size: &Arc<Size>) -> bool {
        self.of(cluster, entity).refuses(cluster, entity, size)
    }

    /// To be called for each entity whose floors ruled out a set of victims.
    pub fn note_binding(&mut self, cluster: &Cluster, entity: Entity) {
        let shield = self.of(cluster, entity);
        (shield.binding, shield.is_current) = (true, false);
        self.tightened = true;
    }

    /// Whether a verdict given earlier may have promised too much.
    pub fn have_tightened(&self) -> bool {
        self.tightened
    }

    /// Whether any offer was let through by this entity's floors.
    pub fn has_offered(&mut self, cluster: &Cluster, entity: Entity) -> bool {
        self.of(cluster, entity).has_offered
    }

    /// Whether an entity that has grown may now give what it was found unable to.
    pub fn relents(&mut self, cluster: &Cluster, entity: Entity) -> bool {
        let shield = self.of(cluster, entity);
        shield.is_current = false;
        let refused = std::mem::take(&mut shield.refused);
        let relents = std::mem::take(&mut shield.binding)
            || refused.iter().any(|size| shield.allows(cluster, entity, size));
        if !relents {
            shield.refused = refused;
        }
        relents
    }
}
