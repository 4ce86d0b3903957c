//! The floors' verdicts on single containers, and which of them growth could overturn.

use std::sync::Arc;

use foldhash::HashMap;

use crate::cluster::{AppKey, Cluster, Entity, Pass, QueueKey, Size};
use crate::planner::policy::floors::{Allowance, FloorConstraint, is_over_share, is_waived};

/// Where an app is.
#[derive(Clone, Copy)]
pub struct Home {
    pub leaf: QueueKey,
    /// The child of `root` on its path.
    pub top: QueueKey,
}

#[derive(Default)]
struct Shield {
    /// Its floors as they are for the claimant that they yield to most, or `None` while it can
    /// give nothing. They may date from before it lost victims, when it could give more.
    guard: Option<Box<FloorConstraint>>,
    /// From the guard, for one resource. It settles most verdicts without a look at the guard.
    safe_surplus: (usize, u64),
    is_current: bool,
    /// The sizes that it could not give, by address.
    refused: HashMap<usize, Arc<Size>>,
    /// Whether it has ruled out a set of victims.
    binding: bool,
}

impl Shield {
    fn allows(&mut self, cluster: &Cluster, entity: Entity, size: &Size, pass: Pass) -> bool {
        if !std::mem::replace(&mut self.is_current, true) {
            self.guard =
                (is_waived(cluster, entity, pass) || is_over_share(cluster, entity)).then(|| {
                    Box::new(FloorConstraint::new(cluster, entity, 0, Allowance::WIDEST, pass))
                });
            self.safe_surplus =
                self.guard.as_deref().and_then(FloorConstraint::safe_surplus).unwrap_or_default();
        }
        self.is_within_surplus(size)
            || self.guard.as_ref().is_some_and(|it| it.allows([size].into_iter()))
    }

    fn is_within_surplus(&self, size: &Size) -> bool {
        self.is_current && (1..self.safe_surplus.1).contains(&size[self.safe_surplus.0])
    }

    fn refuses(&mut self, cluster: &Cluster, entity: Entity, size: &Arc<Size>, pass: Pass) -> bool {
        let address = Arc::as_ptr(size).addr();
        if self.is_within_surplus(size) {
            return false;
        }
        if self.refused.contains_key(&address) {
            return true;
        }
        let refuses = !self.allows(cluster, entity, size, pass);
        if refuses {
            self.refused.insert(address, size.clone());
        }
        refuses
    }
}

/// By the slot of the app or queue.
pub struct Shields {
    pub pass: Pass,
    apps: Vec<Shield>,
    queues: Vec<Shield>,
    homes: Vec<Option<Home>>,
    tightened: bool,
}

impl Shields {
    pub fn new(pass: Pass) -> Self {
        Self { pass, apps: Vec::new(), queues: Vec::new(), homes: Vec::new(), tightened: false }
    }

    fn of(&mut self, cluster: &Cluster, entity: Entity) -> &mut Shield {
        if self.queues.is_empty() {
            self.apps.resize_with(cluster.apps.slots(), Shield::default);
            self.queues.resize_with(cluster.queues.slots(), Shield::default);
            self.homes.resize(cluster.apps.slots(), None);
        }
        match entity {
            Entity::App(app) => &mut self.apps[app.slot()],
            Entity::Queue(queue) => &mut self.queues[queue.slot()],
        }
    }

    /// Where the app is, and the fork nearest to the root at which a container of this size might
    /// be taken. `None` if the app itself cannot give it.
    pub fn least_depth(
        &mut self,
        cluster: &Cluster,
        app: AppKey,
        size: &Arc<Size>,
    ) -> Option<(Home, usize)> {
        if self.refuses(cluster, Entity::App(app), size) {
            return None;
        }
        let home = || Home { leaf: cluster.apps[app].queue, top: cluster.leaf(app).path[1] };
        let home = *self.homes[app.slot()].get_or_insert_with(home);
        let mut below_root = cluster.queues[home.leaf].path[1..].iter();
        let lowest =
            below_root.rposition(|&queue| self.refuses(cluster, Entity::Queue(queue), size));
        Some((home, lowest.map_or(0, |index| index + 1)))
    }

    fn refuses(&mut self, cluster: &Cluster, entity: Entity, size: &Arc<Size>) -> bool {
        let pass = self.pass;
        self.of(cluster, entity).refuses(cluster, entity, size, pass)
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

    /// Whether others could take from a claimant's own side, which it cannot. If not, its floors
    /// rule out whatever they once let through, and its question is everybody's.
    pub fn is_open_to_others(&mut self, cluster: &Cluster, own: Entity) -> bool {
        let is_open = is_over_share(cluster, own);
        let was_offered =
            is_waived(cluster, own, self.pass) || self.of(cluster, own).guard.is_some();
        if !is_open && was_offered {
            self.note_binding(cluster, own);
        }
        is_open
    }

    /// Whether an entity that has grown may now give what it was found unable to.
    pub fn relents(&mut self, cluster: &Cluster, entity: Entity) -> bool {
        let pass = self.pass;
        let shield = self.of(cluster, entity);
        shield.is_current = false;
        let refused = std::mem::take(&mut shield.refused);
        let relents = std::mem::take(&mut shield.binding)
            || refused.values().any(|size| shield.allows(cluster, entity, size, pass));
        if !relents {
            shield.refused = refused;
        }
        relents
    }
}
