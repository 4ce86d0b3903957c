//! The floors of each app and queue, as they are for the claimant that may take the most.
//!
//! A container that these floors refuse is no candidate for anyone. They may date from before the
//! entity lost victims, which only lets too much through: the solver checks the real floors.

use crate::cluster::{AppKey, Cluster, Entity, Pass, Size};
use crate::planner::policy::floors::{Allowance, FloorConstraint, is_over_share, is_waived};
use crate::planner::search::victims::candidate::Ancestry;

#[derive(Default)]
struct CachedFloor {
    /// There is no constraint while the entity can give nothing at all.
    constraint: Option<Box<FloorConstraint>>,
    /// This copy from the constraint settles most questions without following the pointer.
    safe_surplus: (usize, u64),
    is_current: bool,
    /// Whether the floor has refused a container or a set, which growth could overturn.
    has_refused: bool,
}

impl CachedFloor {
    fn refuses(&mut self, cluster: &Cluster, entity: Entity, size: &Size, pass: Pass) -> bool {
        if !self.is_current {
            let can_give = is_waived(cluster, entity, pass) || is_over_share(cluster, entity);
            let widest = || FloorConstraint::new(cluster, entity, 0, Allowance::WIDEST, pass);
            self.constraint = can_give.then(widest).map(Box::new);
            let safe_surplus = self.constraint.as_deref().and_then(FloorConstraint::safe_surplus);
            self.safe_surplus = safe_surplus.unwrap_or_default();
            self.is_current = true;
        }
        let (kind, surplus) = self.safe_surplus;
        let allows = (1..surplus).contains(&size[kind])
            || self.constraint.as_ref().is_some_and(|it| it.allows([size].into_iter()));
        self.has_refused |= !allows;
        !allows
    }
}

/// Each list is indexed by the slot of the app or queue.
pub struct FloorCache {
    pass: Pass,
    apps: Vec<CachedFloor>,
    queues: Vec<CachedFloor>,
    ancestries: Vec<Option<Ancestry>>,
    have_tightened: bool,
}

impl FloorCache {
    pub fn new(pass: Pass) -> Self {
        Self {
            pass,
            apps: Vec::new(),
            queues: Vec::new(),
            ancestries: Vec::new(),
            have_tightened: false,
        }
    }

    fn of(&mut self, cluster: &Cluster, entity: Entity) -> &mut CachedFloor {
        if self.queues.is_empty() {
            self.apps.resize_with(cluster.apps.slots(), CachedFloor::default);
            self.queues.resize_with(cluster.queues.slots(), CachedFloor::default);
            self.ancestries.resize(cluster.apps.slots(), None);
        }
        match entity {
            Entity::App(app) => &mut self.apps[app.slot()],
            Entity::Queue(queue) => &mut self.queues[queue.slot()],
        }
    }

    /// Where the app is, and the least LCA depth at which a container of this size might be taken.
    /// That is the depth of the lowest queue that refuses it. There is none if the app refuses it.
    pub fn min_lca_depth(
        &mut self,
        cluster: &Cluster,
        app: AppKey,
        size: &Size,
    ) -> Option<(Ancestry, usize)> {
        if self.refuses(cluster, Entity::App(app), size) {
            return None;
        }
        let ancestry =
            *self.ancestries[app.slot()].get_or_insert_with(|| Ancestry::of(cluster, app));
        let mut below_root = cluster.queues[ancestry.leaf].path[1..].iter();
        let lowest =
            below_root.rposition(|&queue| self.refuses(cluster, Entity::Queue(queue), size));
        Some((ancestry, lowest.map_or(0, |index| index + 1)))
    }

    fn refuses(&mut self, cluster: &Cluster, entity: Entity, size: &Size) -> bool {
        let pass = self.pass;
        self.of(cluster, entity).refuses(cluster, entity, size, pass)
    }

    /// Notes that an entity's real floors have ruled out a set, so the cached ones may be too wide.
    pub fn note_binding(&mut self, cluster: &Cluster, entity: Entity) {
        let floor = self.of(cluster, entity);
        floor.has_refused = true;
        floor.is_current = false;
        self.have_tightened = true;
    }

    /// Whether any cached floor has proved too wide.
    pub fn have_tightened(&self) -> bool {
        self.have_tightened
    }

    /// Whether other claimants could take from the branch that a claimant is in.
    ///
    /// If not, the claimant can share their ranking. It skips its own branch's candidates just as
    /// a floor would refuse them, so they count as refused in case the branch grows again.
    pub fn is_open_to_others(&mut self, cluster: &Cluster, own: Entity) -> bool {
        let is_open = is_over_share(cluster, own);
        let had_candidates =
            is_waived(cluster, own, self.pass) || self.of(cluster, own).constraint.is_some();
        if !is_open && had_candidates {
            self.note_binding(cluster, own);
        }
        is_open
    }

    /// Drops the floor of an entity that has grown, and tells whether it had refused anything.
    pub fn invalidate(&mut self, cluster: &Cluster, entity: Entity) -> bool {
        let floor = self.of(cluster, entity);
        floor.is_current = false;
        std::mem::take(&mut floor.has_refused)
    }
}
