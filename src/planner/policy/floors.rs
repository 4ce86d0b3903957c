//! The floors: how much each app and queue on a victim's branch must keep.

use smallvec::SmallVec;

use super::quantize::quantize;
use crate::cluster::{
    Amounts, AppKey, Cluster, Container, Entity, Floor, FloorCheck, Pass, ResourceMask,
    ShareThreshold, Size,
};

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
}

impl Allowance {
    /// No real claimant may take anything that a claimant with this allowance may not.
    pub const WIDEST: Self = Self { within_share: true, covered: true, top_fullness: None };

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
        match queue.settings.floor {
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
            Floor::Auto | Floor::App | Floor::Queue | Floor::None => Self::Neither,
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

/// The floors of one entity on a victim's branch.
pub struct FloorConstraint {
    pub entity: Entity,
    before: Amounts,
    fair: ShareThreshold,
    min: Option<ShareThreshold>,
    crossing: Crossing,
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
        }
    }

    pub fn is_over_share(&self) -> bool {
        self.fair.is_above(&self.before)
    }

    /// Whether the entity may lose all of these containers.
    ///
    /// If it may, it may also lose any subset of them. The search for victims relies on that.
    pub fn allows<'a>(&self, victims: impl Iterator<Item = &'a Size> + Clone) -> bool {
        self.crossing == Crossing::Waived || self.allows_with(self.crossing, victims)
    }

    /// A resource, and by how much the entity exceeds its share of it. The entity may certainly
    /// lose any one container that holds some of that resource, but less than the excess.
    pub fn safe_surplus(&self) -> Option<(usize, u64)> {
        let counted = if self.min.is_none() { self.fair.counted } else { ResourceMask::default() };
        let excess = |kind| (kind, self.before[kind].saturating_sub(self.fair.share[kind] as u64));
        counted.into_iter().map(excess).find(|&(_, excess)| excess > 1)
    }

    fn allows_with<'a>(
        &self,
        crossing: Crossing,
        mut victims: impl Iterator<Item = &'a Size> + Clone,
    ) -> bool {
        let after = victims.clone().fold(self.before, |left, size| left - size);
        let mut before_last = after;
        let may_cross_fair = match crossing {
            Crossing::Neither => false,
            Crossing::FairShareAbove(fullness) => quantize(self.fair.fullness(&after)) > fullness,
            Crossing::FairShare | Crossing::Both | Crossing::Waived => true,
        };
        if may_cross_fair {
            for (size, kind) in victims
                .clone()
                .flat_map(|size| size.kinds.into_iter().map(move |kind| (size, kind)))
            {
                before_last[kind] = before_last[kind].max(after[kind] + size[kind]);
            }
        }
        let was_above =
            |floor: &ShareThreshold, size: &Size| floor.is_above_in(&before_last, size.kinds);
        let below_fair = self.fair.is_below(&after);
        let below_min = self.min.as_ref().filter(|min| min.is_below(&after));
        victims.all(|size| {
            let keeps_fair = !below_fair && self.fair.is_reached_in(&after, size.kinds);
            let crosses_min = |min| crossing == Crossing::Both && was_above(min, size);
            (keeps_fair || (may_cross_fair && was_above(&self.fair, size)))
                && below_min.is_none_or(|min| !min.concerns(size) || crosses_min(min))
        })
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

/// One constraint for each entity that would lose any of `victims`.
fn constraints<'a>(
    cluster: &'a Cluster,
    victims: &'a [Loss],
    allowance: impl Fn(usize) -> Allowance + 'a,
    pass: Pass,
) -> impl Iterator<Item = FloorConstraint> + 'a {
    let mut seen = foldhash::HashSet::default();
    let branches = victims.iter().flat_map(|loss| {
        cluster.branch(loss.app, loss.lca_depth).map(|entity| (entity, loss.lca_depth))
    });
    branches.filter(move |(entity, _)| seen.insert(*entity)).map(move |(entity, lca_depth)| {
        FloorConstraint::new(cluster, entity, lca_depth, allowance(lca_depth), pass)
    })
}

fn sizes_under<'a>(
    cluster: &'a Cluster,
    victims: &'a [Loss],
    entity: Entity,
) -> impl Iterator<Item = &'a Size> + Clone {
    victims.iter().filter(move |loss| loss.is_under(cluster, entity)).map(|loss| loss.size)
}

/// The floors that taking all of `victims` would break.
pub fn broken(
    cluster: &Cluster,
    victims: &[Loss],
    allowances: &Allowances,
    pass: Pass,
) -> Vec<FloorConstraint> {
    let breaks =
        |floor: &FloorConstraint| !floor.allows(sizes_under(cluster, victims, floor.entity));
    constraints(cluster, victims, |lca_depth| allowances[lca_depth], pass).filter(breaks).collect()
}

/// For each victim, what every entity on its branch keeps, from its app upwards.
pub fn checks(cluster: &Cluster, victims: &[Loss], pass: Pass) -> Vec<Vec<FloorCheck>> {
    let check = |floor: FloorConstraint| {
        let sizes = sizes_under(cluster, victims, floor.entity);
        let after = sizes.clone().fold(floor.before, |left, size| left - size);
        let names = &cluster.dimensions;
        let counted = floor.fair.counted;
        let (queue, app) = cluster.names(floor.entity);
        let crossed = !floor.allows_with(Crossing::Neither, sizes);
        let check = FloorCheck {
            queue,
            app,
            share: names.portion(&floor.fair.share, counted),
            min: floor.min.map(|min| names.portion(&min.share, min.counted)).unwrap_or_default(),
            before: names.totals(&floor.before, counted),
            after: names.totals(&after, counted),
            crossed,
            waived: crossed && floor.crossing == Crossing::Waived,
        };
        (floor.entity, check)
    };
    let checks: foldhash::HashMap<_, _> =
        constraints(cluster, victims, |_| Allowance::default(), pass).map(check).collect();
    let of_branch = |loss: &Loss| {
        cluster
            .branch(loss.app, loss.lca_depth)
            .rev()
            .map(|entity| checks[&entity].clone())
            .collect()
    };
    victims.iter().map(of_branch).collect()
}
