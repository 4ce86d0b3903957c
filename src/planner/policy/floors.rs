//! The floors: how much each app and queue on a victim's branch must keep.

use smallvec::SmallVec;

use super::priority::Precedence;
use crate::cluster::{
    Amounts, AppKey, Cluster, Container, Entity, Floor, FloorCheck, Pass, ResourceMask,
    ShareThreshold, Size,
};
use crate::planner::quantize::quantize;

/// A victim as the floors see it: its app, and each queue below `lca_depth`, would lose `size`.
#[derive(Clone, Copy)]
pub struct Loss<'a> {
    pub app: AppKey,
    pub lca_depth: usize,
    pub size: &'a Size,
}

impl<'a> Loss<'a> {
    pub fn new(cluster: &Cluster, claimant: AppKey, app: AppKey, victim: &'a Container) -> Self {
        Self { app, lca_depth: cluster.lca_depth(claimant, app), size: &victim.size }
    }

    pub fn is_under(&self, cluster: &Cluster, entity: Entity) -> bool {
        match entity {
            Entity::App(app) => app == self.app,
            Entity::Queue(queue) => cluster.leaf(self.app).path.contains(&queue),
        }
    }
}

/// The facts about a claimant's own branch that let it cross the floors of a sibling branch.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Allowance {
    /// The whole branch stays within its fair share with the ask added.
    pub within_share: bool,
    /// A guarantee on the branch covers the ask.
    pub covered: bool,
    /// How full the top of the branch is, if that stays within its fair share with the ask added.
    pub top_fullness: Option<u64>,
    /// A claimant has this only in its own leaf.
    pub precedence: Option<Precedence>,
}

impl Allowance {
    /// Priority aside, no real claimant may take anything that one with this allowance may not.
    pub const WIDEST: Self =
        Self { within_share: true, covered: true, top_fullness: None, precedence: None };

    /// Whether a cause at this depth holds against the app.
    pub fn reaches(self, cluster: &Cluster, app: AppKey) -> bool {
        self.precedence.is_none_or(|it| !it.is_sole_cause || it.is_over(cluster, app))
    }

    /// Clears the facts that make no difference in `pass`, so that more claimants compare equal.
    pub fn in_pass(self, pass: Pass) -> Self {
        let covered = self.covered && pass == Pass::CrossQueues;
        let top_fullness = self.top_fullness.filter(|_| pass == Pass::CrossQueues && !covered);
        Self { covered, top_fullness, ..self }
    }
}

/// A claimant's allowance at each LCA depth, from `root` down.
pub type Allowances = SmallVec<[Allowance; 4]>;

/// Which floors an entity may end below, as long as it was above them before its last victim.
#[derive(Clone, Copy, PartialEq)]
enum Crossing {
    Neither,
    FairShare,
    /// The entity may cross its fair share, as long as it stays fuller than this.
    FairShareAbove(u64),
    Both,
    /// The entity has no floors at all.
    Waived,
}

impl Crossing {
    fn of(
        cluster: &Cluster,
        entity: Entity,
        lca_depth: usize,
        allowance: Allowance,
        pass: Pass,
    ) -> Self {
        let queue = cluster.queue_of(entity);
        let is_app = matches!(entity, Entity::App(_));
        let app_for_outsider = is_app && lca_depth < queue.depth();
        let is_below =
            |it: Precedence| matches!(entity, Entity::App(app) if it.is_over(cluster, app));
        match queue.settings.floor {
            _ if allowance.precedence.is_some_and(is_below) => Self::Waived,
            Floor::Queue if app_for_outsider => Self::Both,
            Floor::None if app_for_outsider || allowance.within_share => Self::Both,
            Floor::Auto if app_for_outsider && pass >= Pass::WaiveApps => Self::Waived,
            Floor::Auto if !is_app && pass == Pass::CrossQueues => {
                let is_top = queue.depth() == lca_depth + 1;
                if allowance.covered {
                    Self::Both
                } else if is_top {
                    allowance.top_fullness.map_or(Self::Neither, Self::FairShareAbove)
                } else {
                    Self::FairShare
                }
            }
            _ => Self::Neither,
        }
    }
}

/// An entity that has floors gives nothing unless this holds.
pub fn is_over_share(cluster: &Cluster, entity: Entity) -> bool {
    cluster.fair_share(entity).is_above(&cluster.load(entity).settled)
}

/// Whether an entity is an app that has no floor against a claim from outside its leaf.
pub fn is_waived(cluster: &Cluster, entity: Entity, pass: Pass) -> bool {
    Crossing::of(cluster, entity, 0, Allowance::WIDEST, pass) == Crossing::Waived
}

/// All that the floors need to know of some victims of one entity.
#[derive(Clone, Default)]
pub struct Lost {
    total: Amounts,
    /// The most that any one of them holds of each resource.
    largest: Amounts,
    /// Each set of resources that one of them holds.
    kinds: SmallVec<[ResourceMask; 4]>,
}

impl Lost {
    pub fn add(&mut self, size: &Size) {
        self.total += size;
        for kind in size.kinds {
            self.largest[kind] = self.largest[kind].max(size[kind]);
        }
        if !self.kinds.contains(&size.kinds) {
            self.kinds.push(size.kinds);
        }
    }
}

/// The floors of one entity on a victim's branch.
pub struct FloorConstraint {
    pub entity: Entity,
    before: Amounts,
    fair: ShareThreshold,
    min: Option<ShareThreshold>,
    crossing: Crossing,
    /// What the same claim takes from it already.
    earlier: Option<Box<Lost>>,
}

impl FloorConstraint {
    pub fn new(
        cluster: &Cluster,
        entity: Entity,
        lca_depth: usize,
        allowance: Allowance,
        pass: Pass,
    ) -> Self {
        Self {
            entity,
            before: cluster.load(entity).settled,
            fair: cluster.fair_share(entity),
            min: cluster.min_target(entity).copied(),
            crossing: Crossing::of(cluster, entity, lca_depth, allowance, pass),
            earlier: None,
        }
    }

    pub(super) fn after(self, earlier: Option<&Lost>) -> Self {
        Self { earlier: earlier.cloned().map(Box::new), ..self }
    }

    pub fn is_over_share(&self) -> bool {
        self.fair.is_above(&self.before)
    }

    /// Whether the entity may lose all of these containers.
    ///
    /// If it may, it may also lose any subset of them. The search for victims relies on that.
    pub fn allows<'a>(&self, victims: impl Iterator<Item = &'a Size>) -> bool {
        self.crossing == Crossing::Waived || self.allows_with(self.crossing, &self.with(victims))
    }

    /// A resource, and by how much the entity exceeds its share of it. The entity may certainly
    /// lose any one container that holds some of that resource, but less than the excess.
    pub fn safe_surplus(&self) -> Option<(usize, u64)> {
        let counted = if self.min.is_none() { self.fair.counted } else { ResourceMask::default() };
        let excess = |kind| (kind, self.before[kind].saturating_sub(self.fair.share[kind] as u64));
        counted.into_iter().map(excess).find(|&(_, excess)| excess > 1)
    }

    fn with<'a>(&self, victims: impl Iterator<Item = &'a Size>) -> Lost {
        let mut lost = self.earlier.as_deref().cloned().unwrap_or_default();
        victims.for_each(|size| lost.add(size));
        lost
    }

    fn left(&self, lost: &Lost) -> Amounts {
        Amounts::over(self.fair.counted, |kind| self.before[kind].saturating_sub(lost.total[kind]))
    }

    fn allows_with(&self, crossing: Crossing, lost: &Lost) -> bool {
        let after = self.left(lost);
        let may_cross_fair = match crossing {
            Crossing::Neither => false,
            Crossing::FairShareAbove(fullness) => quantize(self.fair.fullness(&after)) > fullness,
            Crossing::FairShare | Crossing::Both | Crossing::Waived => true,
        };
        let was_above = |floor: &ShareThreshold, held: ResourceMask| {
            (floor.counted & held).any(|it| (after[it] + lost.largest[it]) as f64 > floor.share[it])
        };
        let below_fair = self.fair.is_below(&after);
        let below_min = self.min.as_ref().filter(|min| min.is_below(&after));
        lost.kinds.iter().all(|&held| {
            let keeps_fair = !below_fair && self.fair.is_reached_in(&after, held);
            let crosses_min = |min| crossing == Crossing::Both && was_above(min, held);
            (keeps_fair || (may_cross_fair && was_above(&self.fair, held)))
                && below_min.is_none_or(|min| (min.counted & held).is_empty() || crosses_min(min))
        })
    }

    /// What the entity keeps, for the record.
    pub(super) fn check(&self, cluster: &Cluster) -> FloorCheck {
        let (names, counted, lost) =
            (&cluster.dimensions, self.fair.counted, self.with([].into_iter()));
        let (queue, app) = cluster.names(self.entity);
        let crossed = !self.allows_with(Crossing::Neither, &lost);
        FloorCheck {
            queue,
            app,
            share: names.portion(&self.fair.share, counted),
            min: self.min.map(|min| names.portion(&min.share, min.counted)).unwrap_or_default(),
            before: names.totals(&self.before, counted),
            after: names.totals(&self.left(&lost), counted),
            crossed,
            waived: crossed && self.crossing == Crossing::Waived,
        }
    }

    /// An upper bound on how much of `kind` any allowed subset of `victims` holds.
    ///
    /// Each victim holds a counted resource of which no more than the excess over the share is
    /// taken, and the most that such an excess can bring along follows from the victims' shapes.
    pub fn most_it_gives(&self, victims: &[&Size], kind: usize) -> f64 {
        let through = |counted: usize| {
            let holders = victims.iter().filter(|size| size[counted] > 0);
            let excess = self.before[counted] as f64 - self.fair.share[counted];
            let last = holders
                .clone()
                .map(|size| size[counted])
                .max()
                .filter(|_| self.crossing != Crossing::Neither);
            let ratio =
                holders.map(|size| size[kind] as f64 / size[counted] as f64).fold(0.0, f64::max);
            if excess > 0.0 { (excess + last.unwrap_or(0) as f64) * ratio } else { 0.0 }
        };
        let held = |size: &Size| -> ResourceMask { size.kinds & self.fair.counted };
        let bounds = self.fair.counted.into_iter().map(through);
        if victims.windows(2).all(|pair| held(pair[0]) == held(pair[1])) {
            bounds.fold(0.0, f64::max)
        } else {
            bounds.sum()
        }
    }
}
