//! Dividing the cluster among queues and apps.

use crate::cluster::{
    Amounts, AppKey, Bounds, Cluster, Entity, Policy, Queue, QueueKey, ReasonKind, ResourceMask,
    Share, Size,
};

/// A line that an entity can be below or above: a share, over the resources that count for it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ShareThreshold {
    pub share: Share,
    pub over: ResourceMask,
}

impl ShareThreshold {
    /// Below in every resource where the mark is positive, of which there must be one, while
    /// using none of the others.
    pub fn is_below(&self, held: &Amounts) -> bool {
        let under = |kind| held[kind] == 0 || (held[kind] as f64) < self.share[kind];
        self.over.all(under) && self.over.any(|kind| self.share[kind] > 0.0)
    }

    pub fn is_above(&self, held: &Amounts) -> bool {
        self.is_above_in(held, self.over)
    }

    pub fn is_above_in(&self, held: &Amounts, some_of: ResourceMask) -> bool {
        (self.over & some_of).any(|kind| held[kind] as f64 > self.share[kind])
    }

    pub fn is_reached_in(&self, held: &Amounts, some_of: ResourceMask) -> bool {
        (self.over & some_of).any(|kind| held[kind] as f64 >= self.share[kind])
    }

    /// The largest ratio of `held` to the mark. Any use of a resource with no share is infinite.
    pub fn fullness(&self, held: &Amounts) -> f64 {
        let used = self.over.into_iter().filter(|&kind| held[kind] > 0);
        used.map(|kind| held[kind] as f64 / self.share[kind]).fold(0.0, f64::max)
    }

    pub fn concerns(&self, size: &Size) -> bool {
        !(self.over & size.kinds).is_empty()
    }
}

#[derive(Clone, Debug, Default)]
pub struct QueueShares {
    pub fair: ShareThreshold,
    pub steady: Share,
    pub min_target: ShareThreshold,
    /// Its `min` and `max`, with percentages worked out. A missing `max` is infinite.
    pub min: Share,
    pub max: Share,
    /// The resources that its `max` names.
    pub capped: ResourceMask,
    /// The resources that count for its children.
    counted: ResourceMask,
}

impl QueueShares {
    /// By how much `held` and `ask` together would pass the queue's `max` in one resource.
    pub fn over_max(&self, held: u64, ask: &Size, kind: usize) -> u64 {
        // The cast rounds down, and takes an infinite max to the largest integer.
        (held + ask[kind]).saturating_sub(self.max[kind] as u64)
    }
}

pub struct Shares {
    queues: Vec<QueueShares>,
    kinds: ResourceMask,
    /// How far arithmetic may have moved a share in each resource.
    noise: Share,
}

impl std::ops::Index<QueueKey> for Shares {
    type Output = QueueShares;

    fn index(&self, queue: QueueKey) -> &QueueShares {
        &self.queues[queue.slot()]
    }
}

impl Shares {
    pub(in crate::cluster) fn divide(cluster: &Cluster) -> Self {
        let kinds = cluster.dimensions.all();
        let mut shares = Self {
            queues: vec![QueueShares::default(); cluster.queues.slots()],
            kinds,
            noise: Share::over(kinds, |kind| 1e-9 + 1e-14 * cluster.capacity[kind] as f64),
        };
        for (key, queue) in cluster.queues.iter() {
            shares.queues[key.slot()] = shares.bounds(cluster, queue);
        }

        let root = &mut shares.queues[cluster.root().slot()];
        let unschedulable = cluster.unschedulable_room();
        let usable = |kind| (cluster.capacity[kind] - unschedulable[kind]) as f64;
        root.steady = Share::over(kinds, |kind| root.max[kind].min(usable(kind)));
        root.fair.share = root.steady;
        for &parent in cluster.index.queues.values() {
            shares.hand_down(cluster, parent);
        }
        shares
    }

    /// Everything about a queue that does not depend on its siblings.
    fn bounds(&self, cluster: &Cluster, queue: &Queue) -> QueueShares {
        let counted_under = |queue: &Queue| match queue.settings.policy {
            Policy::Fair => ResourceMask::MEMORY,
            Policy::Drf | Policy::Fifo => self.kinds,
        };
        let bound = |bounds: &Bounds, kind| bounds.0.get(cluster.dimensions.name(kind)).copied();
        let amount = |bounds: &Bounds, kind| {
            bound(bounds, kind).map(|bound| self.snap(bound.of(cluster.capacity[kind]), kind))
        };
        let settings = &queue.settings;
        let max =
            Share::over(self.kinds, |kind| amount(&settings.max, kind).unwrap_or(f64::INFINITY));
        let counted = queue.parent().map_or(self.kinds, |up| counted_under(&cluster.queues[up]));
        let named = |&kind: &usize| bound(&settings.min, kind).is_some_and(|min| min.is_positive());
        QueueShares {
            fair: ShareThreshold { over: counted, ..ShareThreshold::default() },
            steady: Share::default(),
            min_target: ShareThreshold {
                over: counted.into_iter().filter(named).collect(),
                ..ShareThreshold::default()
            },
            min: Share::over(self.kinds, |kind| {
                amount(&settings.min, kind).unwrap_or(0.0).min(max[kind])
            }),
            max,
            capped: self.kinds.into_iter().filter(|&kind| max[kind].is_finite()).collect(),
            counted: counted_under(queue),
        }
    }

    fn hand_down(&mut self, cluster: &Cluster, parent: QueueKey) {
        let all = &cluster.queues[parent].children;
        let is_active = |child: &QueueKey| cluster.queues[*child].active_below > 0;
        let active: Vec<_> = all.iter().copied().filter(is_active).collect();
        for kind in self.kinds {
            for (child, share) in self.split(cluster, self[parent].steady[kind], all, kind) {
                self.queues[child.slot()].steady[kind] = share;
            }
            for (child, share) in self.split(cluster, self[parent].fair.share[kind], &active, kind)
            {
                let child = &mut self.queues[child.slot()];
                child.fair.share[kind] = share;
                child.min_target.share[kind] = share.min(child.min[kind]);
            }
        }
    }

    fn split(
        &self,
        cluster: &Cluster,
        total: f64,
        children: &[QueueKey],
        kind: usize,
    ) -> Vec<(QueueKey, f64)> {
        let taker = |&child: &QueueKey| Child {
            weight: cluster.queues[child].settings.weight,
            min: self[child].min[kind],
            max: self[child].max[kind],
        };
        let parts = water_fill(total, &children.iter().map(taker).collect::<Vec<_>>());
        children.iter().copied().zip(parts.into_iter().map(|part| self.snap(part, kind))).collect()
    }

    /// Shares are only ever compared with whole amounts, so making a nearly whole share exactly
    /// whole is enough to keep every comparison clear of rounding noise.
    fn snap(&self, share: f64, kind: usize) -> f64 {
        let whole = (share + 0.5) as u64 as f64;
        if (share - whole).abs() <= self.noise[kind] { whole } else { share }
    }

    pub fn scaled(&self, share: &Share, factor: f64) -> Share {
        Share::over(self.kinds, |kind| self.snap(share[kind] * factor, kind))
    }
}

impl Cluster {
    pub fn fair_share(&self, entity: Entity) -> ShareThreshold {
        match entity {
            Entity::Queue(queue) => self.shares()[queue].fair,
            Entity::App(app) => {
                let (shares, leaf) = (self.shares(), self.apps[app].queue);
                let share = shares.scaled(&shares[leaf].fair.share, self.part_of_leaf(app));
                ShareThreshold { share, over: shares[leaf].counted }
            }
        }
    }

    /// `None` for an app, and for a queue whose `min` names no resource that counts for it.
    pub fn min_target(&self, entity: Entity) -> Option<&ShareThreshold> {
        match entity {
            Entity::Queue(queue) => Some(&self.shares()[queue].min_target),
            Entity::App(_) => None,
        }
        .filter(|target| !target.over.is_empty())
    }

    /// The guarantee that a reason of this kind is about.
    pub fn target(&self, entity: Entity, kind: ReasonKind) -> ShareThreshold {
        match (kind, self.min_target(entity)) {
            (ReasonKind::MinShare, Some(target)) => *target,
            _ => self.fair_share(entity),
        }
    }

    fn part_of_leaf(&self, key: AppKey) -> f64 {
        let (app, leaf) = (&self.apps[key], self.leaf(key));
        match leaf.settings.policy {
            _ if !app.is_active() => 0.0,
            Policy::Fifo => f64::from(leaf.active.get_min().is_some_and(|first| first.1 == key)),
            Policy::Drf | Policy::Fair if app.spec.weight == 0.0 => 0.0,
            Policy::Drf | Policy::Fair => app.spec.weight / leaf.active_weight.value(),
        }
    }
}

struct Child {
    weight: f64,
    min: f64,
    max: f64,
}

impl Child {
    fn at(&self, rate: f64) -> f64 {
        (self.weight * rate).clamp(self.min, self.max)
    }

    /// The rates at which it leaves its min and reaches its max.
    fn corners(&self) -> (f64, f64) {
        (self.min / self.weight, self.max / self.weight)
    }
}

/// Gives each taker `clamp(weight * rate, min, max)` at the largest rate that `total` allows.
///
/// The sum is linear in the rate between two corners, so the rate is found by a search among the
/// corners and one division, with none of the error of a bisection.
fn water_fill(total: f64, takers: &[Child]) -> Vec<f64> {
    let sum_at = |rate| takers.iter().map(|taker| taker.at(rate)).sum::<f64>();
    let mins = sum_at(0.0);
    if mins > total {
        return takers.iter().map(|taker| taker.min * total / mins).collect();
    }
    let weighted = takers.iter().filter(|taker| taker.weight > 0.0);
    let mut corners: Vec<_> =
        weighted.flat_map(|taker| <[f64; 2]>::from(taker.corners())).collect();
    corners.retain(|corner| corner.is_finite() && *corner > 0.0);
    corners.sort_by(f64::total_cmp);
    let affordable = corners.partition_point(|&corner| sum_at(corner) <= total);
    let corner = affordable.checked_sub(1).map_or(0.0, |last| corners[last]);

    let grows = |taker: &Child| {
        taker.weight > 0.0 && (taker.corners().0..taker.corners().1).contains(&corner)
    };
    let weight: f64 = takers.iter().filter(|taker| grows(taker)).map(|taker| taker.weight).sum();
    let fixed: f64 =
        takers.iter().filter(|taker| !grows(taker)).map(|taker| taker.at(corner)).sum();
    let rate = |taker| if grows(taker) { (total - fixed) / weight } else { corner };
    takers.iter().map(|taker| taker.at(rate(taker))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(total: f64, takers: &[(f64, f64, f64)]) -> Vec<f64> {
        let taker = |&(weight, min, max): &(f64, f64, f64)| Child { weight, min, max };
        water_fill(total, &takers.iter().map(taker).collect::<Vec<_>>())
    }

    const ANY: f64 = f64::INFINITY;

    #[test]
    fn a_min_is_a_floor_and_not_an_addition() {
        assert_eq!(parts(100.0, &[(1.0, 20.0, ANY), (1.0, 0.0, ANY)]), [50.0, 50.0]);
        assert_eq!(parts(100.0, &[(1.0, 70.0, ANY), (1.0, 0.0, ANY)]), [70.0, 30.0]);
    }

    #[test]
    fn what_nobody_may_take_is_left_over() {
        assert_eq!(parts(100.0, &[(1.0, 0.0, 10.0), (0.0, 5.0, ANY)]), [10.0, 5.0]);
    }

    #[test]
    fn mins_beyond_the_total_are_scaled_down() {
        assert_eq!(
            parts(10.0, &[(1.0, 30.0, ANY), (9.0, 10.0, ANY), (1.0, 0.0, ANY)]),
            [7.5, 2.5, 0.0]
        );
    }
}
