//! The floors of each app and queue, as they are for the claimant that may take the most.
//!
//! A container that these floors refuse is no candidate for anyone. They may date from before the
//! entity lost victims, which only lets too much through: the solver checks the real floors.

use crate::cluster::{AppKey, Cluster, Entity, Pass, Size};
use crate::planner::policy::floors::{Allowance, FloorConstraint, is_over_share, is_waived};
use crate::planner::policy::priority::is_outranked;
use crate::planner::search::victims::candidate::{Ancestry, Candidate};

#[derive(Default)]
enum Gives {
    #[default]
    Nothing,
    Anything,
    /// A container that holds some of `kind`, but less than `surplus`, needs no closer look.
    Within {
        floor: Box<FloorConstraint>,
        kind: usize,
        surplus: u64,
    },
}

impl Gives {
    fn of(cluster: &Cluster, entity: Entity, pass: Pass) -> Self {
        if is_waived(cluster, entity, pass) || is_outranked(cluster, entity) {
            return Self::Anything;
        }
        let floor = FloorConstraint::new(cluster, entity, 0, Allowance::WIDEST, pass);
        if !floor.is_over_share() {
            return Self::Nothing;
        }
        let (kind, surplus) = floor.safe_surplus().unwrap_or_default();
        Self::Within { floor: Box::new(floor), kind, surplus }
    }
}

#[derive(Default)]
struct CachedFloor {
    gives: Gives,
    is_current: bool,
    /// Whether the floor has refused a container or a set, which growth could overturn.
    has_refused: bool,
    /// Only an app has one.
    ancestry: Option<Ancestry>,
}

impl CachedFloor {
    fn refuses(&mut self, cluster: &Cluster, entity: Entity, size: &Size, pass: Pass) -> bool {
        if !self.is_current {
            self.gives = Gives::of(cluster, entity, pass);
            self.is_current = true;
        }
        let allows = match &self.gives {
            Gives::Nothing => false,
            Gives::Anything => true,
            Gives::Within { floor, kind, surplus } => {
                (1..*surplus).contains(&size[*kind]) || floor.allows([size].into_iter())
            }
        };
        self.has_refused |= !allows;
        !allows
    }
}

/// A page of floors is made when one of them is first asked for, since most apps may hold nothing.
const PAGE: usize = 64;

type BySlot = Vec<Option<Box<[CachedFloor; PAGE]>>>;

#[cold]
fn new_page() -> Box<[CachedFloor; PAGE]> {
    Box::new(std::array::from_fn(|_| CachedFloor::default()))
}

pub struct FloorCache {
    pass: Pass,
    apps: BySlot,
    queues: BySlot,
    /// How often a cached floor has proved too wide.
    pub tightenings: u32,
}

impl FloorCache {
    pub fn new(pass: Pass) -> Self {
        Self { pass, apps: Vec::new(), queues: Vec::new(), tightenings: 0 }
    }

    fn of(&mut self, entity: Entity) -> &mut CachedFloor {
        let (pages, slot) = match entity {
            Entity::App(app) => (&mut self.apps, app.slot()),
            Entity::Queue(queue) => (&mut self.queues, queue.slot()),
        };
        if pages.len() <= slot / PAGE {
            pages.resize_with(slot / PAGE + 1, || None);
        }
        &mut pages[slot / PAGE].get_or_insert_with(new_page)[slot % PAGE]
    }

    /// Where the app is, and the least LCA depth at which a container of this size might be taken.
    /// That is the depth of the lowest queue that refuses it. There is none if the app refuses it.
    pub fn min_lca_depth(
        &mut self,
        cluster: &Cluster,
        app: AppKey,
        size: &Size,
    ) -> Option<(Ancestry, usize)> {
        let (pass, entity) = (self.pass, Entity::App(app));
        let floor = self.of(entity);
        if floor.refuses(cluster, entity, size, pass) {
            return None;
        }
        let ancestry = *floor.ancestry.get_or_insert_with(|| Ancestry::of(cluster, app));
        let below_root = cluster.queues[ancestry.leaf].path[1..].iter();
        let lowest = (below_root.map(|&queue| Entity::Queue(queue)))
            .rposition(|queue| self.of(queue).refuses(cluster, queue, size, pass));
        Some((ancestry, lowest.map_or(0, |index| index + 1)))
    }

    /// An elastic unit is never refused here, since it may yet go with its gang.
    pub fn min_lca_depth_of(&mut self, cluster: &Cluster, candidate: &Candidate) -> Option<usize> {
        if candidate.is_elastic {
            return Some(0);
        }
        self.min_lca_depth(cluster, candidate.app, candidate.lost_size()).map(|(_, depth)| depth)
    }

    /// Notes that an entity's real floors have ruled out a set, so the cached ones may be too wide.
    pub fn note_binding(&mut self, entity: Entity) {
        let floor = self.of(entity);
        floor.has_refused = true;
        floor.is_current = false;
        self.tightenings += 1;
    }

    /// Whether other claimants could take from the branch that a claimant is in.
    ///
    /// If not, the claimant can share their ranking. It skips its own branch's candidates just as
    /// a floor would refuse them, so they count as refused in case the branch grows again.
    pub fn is_open_to_others(&mut self, cluster: &Cluster, own: Entity) -> bool {
        let is_open = is_over_share(cluster, own) || is_outranked(cluster, own);
        let had_candidates =
            is_waived(cluster, own, self.pass) || !matches!(self.of(own).gives, Gives::Nothing);
        if !is_open && had_candidates {
            self.note_binding(own);
        }
        is_open
    }

    /// Drops the floor of an entity that has grown, and tells whether it had refused anything.
    pub fn invalidate(&mut self, entity: Entity) -> bool {
        let floor = self.of(entity);
        floor.is_current = false;
        std::mem::take(&mut floor.has_refused)
    }
}
