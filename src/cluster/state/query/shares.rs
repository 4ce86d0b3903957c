//! Divides the cluster among queues and apps, from `root` down.

use super::water_fill::{Child, water_fill};
use crate::cluster::config::Policy;
use crate::cluster::log::ReasonKind;
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{
    AppKey, Entity, Queue, QueueKey, QueueShares, ShareThreshold, Shares,
};
use crate::cluster::types::{Amounts, Bounds, ResourceMask, Share};

impl Shares {
    pub(in crate::cluster) fn divide(cluster: &Cluster) -> Self {
        let kinds = cluster.dimensions.all();
        let mut shares = Self {
            queues: vec![QueueShares::default(); cluster.queues.slots()],
            kinds,
            noise: Share::over(kinds, |resource| 1e-9 + 1e-14 * cluster.capacity[resource] as f64),
        };
        for (key, queue) in cluster.queues.iter() {
            shares.queues[key.slot()] = shares.bounds(cluster, queue);
        }

        let root = &mut shares.queues[cluster.root().slot()];
        let unschedulable = cluster.unschedulable_room();
        let usable = |resource| (cluster.capacity[resource] - unschedulable[resource]) as f64;
        root.steady = Share::over(kinds, |resource| root.max[resource].min(usable(resource)));
        root.fair.share = root.steady;
        for &parent in cluster.index.queues.values() {
            shares.divide_among_children(cluster, parent);
        }
        shares
    }

    /// Computes the part of a queue's shares that does not depend on its siblings.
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
            fair: ShareThreshold { counted, ..ShareThreshold::default() },
            steady: Share::default(),
            min_target: ShareThreshold {
                counted: counted.into_iter().filter(named).collect(),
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

    fn divide_among_children(&mut self, cluster: &Cluster, parent: QueueKey) {
        let all = &cluster.queues[parent].children;
        let is_active = |child: &QueueKey| cluster.queues[*child].active_below > 0;
        let active: Vec<_> = all.iter().copied().filter(is_active).collect();
        for resource in self.kinds {
            for (child, share) in self.split(cluster, self[parent].steady[resource], all, resource)
            {
                self.queues[child.slot()].steady[resource] = share;
            }
            for (child, share) in
                self.split(cluster, self[parent].fair.share[resource], &active, resource)
            {
                let child = &mut self.queues[child.slot()];
                child.fair.share[resource] = share;
                child.min_target.share[resource] = share.min(child.min[resource]);
            }
        }
    }

    fn split(
        &self,
        cluster: &Cluster,
        total: f64,
        children: &[QueueKey],
        resource: usize,
    ) -> Vec<(QueueKey, f64)> {
        let bounds_of = |&child: &QueueKey| Child {
            weight: cluster.queues[child].settings.weight,
            min: self[child].min[resource],
            max: self[child].max[resource],
        };
        let parts = water_fill(total, &children.iter().map(bounds_of).collect::<Vec<_>>());
        children
            .iter()
            .copied()
            .zip(parts.into_iter().map(|part| self.snap(part, resource)))
            .collect()
    }

    /// Shares are only ever compared with whole amounts, so making a nearly whole share exactly
    /// whole is enough to keep every comparison clear of rounding noise.
    fn snap(&self, share: f64, resource: usize) -> f64 {
        let whole = (share + 0.5) as u64 as f64;
        if (share - whole).abs() <= self.noise[resource] { whole } else { share }
    }

    pub fn scaled(&self, share: &Share, factor: f64) -> Share {
        Share::over(self.kinds, |resource| self.snap(share[resource] * factor, resource))
    }
}

impl Cluster {
    pub fn fair_share(&self, entity: Entity) -> ShareThreshold {
        match entity {
            Entity::Queue(queue) => self.shares()[queue].fair,
            Entity::App(app) => {
                let shares = self.shares();
                let leaf = self.apps[app].queue;
                let share = shares.scaled(&shares[leaf].fair.share, self.fraction_of_leaf(app));
                ShareThreshold { share, counted: shares[leaf].counted }
            }
        }
    }

    /// `None` for an app, and for a queue whose `min` names no resource that counts for it.
    pub fn min_target(&self, entity: Entity) -> Option<&ShareThreshold> {
        match entity {
            Entity::Queue(queue) => Some(&self.shares()[queue].min_target),
            Entity::App(_) => None,
        }
        .filter(|target| !target.counted.is_empty())
    }

    /// The guarantee that a reason of this kind is about.
    pub fn target(&self, entity: Entity, kind: ReasonKind) -> ShareThreshold {
        match (kind, self.min_target(entity)) {
            (ReasonKind::MinShare, Some(target)) => *target,
            _ => self.fair_share(entity),
        }
    }

    fn fraction_of_leaf(&self, key: AppKey) -> f64 {
        let app = &self.apps[key];
        let leaf = self.leaf(key);
        match leaf.settings.policy {
            _ if !app.is_active() => 0.0,
            Policy::Fifo => f64::from(leaf.active.get_min().is_some_and(|first| first.1 == key)),
            Policy::Drf | Policy::Fair if app.spec.weight == 0.0 => 0.0,
            Policy::Drf | Policy::Fair => app.spec.weight / leaf.active_weight.value(),
        }
    }
}

impl Cluster {
    /// The shares are computed on first use after a change in the nodes, the configuration or the
    /// set of active queues.
    pub fn shares(&self) -> &Shares {
        self.shares.get_or_init(|| Shares::divide(self))
    }

    /// The unused room of cordoned and unresponsive nodes, which is nobody's share.
    fn unschedulable_room(&self) -> Amounts {
        let mut room = Amounts::default();
        for &node in self.index.unschedulable.values() {
            let node = &self.nodes[node];
            for resource in node.capacity.kinds {
                room[resource] += node.capacity[resource].saturating_sub(node.load.usage[resource]);
            }
        }
        room
    }
}
