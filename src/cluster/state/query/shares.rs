//! Divides the cluster among queues and apps, from `root` down.

use super::water_fill::{Child, water_fill};
use crate::cluster::config::{Policy, Settings};
use crate::cluster::log::ReasonKind;
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{
    AppKey, Entity, Peers, PeersKey, QueueKey, QueueShares, ShareThreshold, Shares,
};
use crate::cluster::types::{Amounts, Bounds, ResourceMask, Share};

impl Shares {
    pub(in crate::cluster) fn divide(cluster: &Cluster) -> Self {
        let kinds = cluster.dimensions.all();
        let mut shares = Self {
            of_peers: vec![Default::default(); cluster.index.peers.slots()],
            members: cluster.index.peers_of_queues.clone(),
            kinds,
            noise: Share::over(kinds, |resource| 1e-9 + 1e-14 * cluster.capacity[resource] as f64),
        };
        for (key, peers) in cluster.index.peers.iter() {
            let bounds = shares.bounds(cluster, peers);
            shares.of_peers[key.slot()] = [bounds.clone(), bounds];
        }

        let parent = |peers: &PeersKey| cluster.index.peers[*peers].parent;
        let top_down: Vec<_> = cluster.index.peers_by_terms.values().copied().collect();
        for siblings in top_down.chunk_by(|one, other| parent(one) == parent(other)) {
            match parent(&siblings[0]) {
                Some(parent) => shares.divide_among_children(cluster, parent, siblings),
                None => shares.give_to_root(cluster, siblings[0]),
            }
        }
        shares
    }

    /// Computes the part of a queue's shares that does not depend on its siblings.
    fn bounds(&self, cluster: &Cluster, peers: &Peers) -> QueueShares {
        let counted_under = |settings: &Settings| match settings.policy {
            Policy::Fair => ResourceMask::MEMORY,
            Policy::Drf | Policy::Fifo | Policy::Unrecognized(_) => self.kinds,
        };
        let bound = |bounds: &Bounds, kind| bounds.0.get(cluster.dimensions.name(kind)).copied();
        let amount = |bounds: &Bounds, kind| {
            bound(bounds, kind).map(|bound| self.snap(bound.of(cluster.capacity[kind]), kind))
        };
        let settings = &peers.settings;
        let max =
            Share::over(self.kinds, |kind| amount(&settings.max, kind).unwrap_or(f64::INFINITY));
        let counted =
            peers.parent.map_or(self.kinds, |up| counted_under(&cluster.queues[up].settings));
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
            counted: counted_under(settings),
        }
    }

    fn give_to_root(&mut self, cluster: &Cluster, root: PeersKey) {
        let unschedulable = cluster.unschedulable_room();
        let usable = |resource| (cluster.capacity[resource] - unschedulable[resource]) as f64;
        for root in &mut self.of_peers[root.slot()] {
            root.steady = Share::over(self.kinds, |kind| root.max[kind].min(usable(kind)));
            root.fair.share = root.steady;
        }
    }

    fn divide_among_children(
        &mut self,
        cluster: &Cluster,
        parent: QueueKey,
        children: &[PeersKey],
    ) {
        let counting = |count: fn(&Peers) -> u32| -> Vec<_> {
            let counted = children.iter().map(|&key| (key, count(&cluster.index.peers[key])));
            counted.filter(|&(_, count)| count > 0).collect()
        };
        let all = counting(|peers| peers.count);
        let active = counting(|peers| peers.active);
        let (steady, fair) = (self[parent].steady, self[parent].fair.share);
        for resource in self.kinds {
            for (peers, share) in self.split(cluster, steady[resource], &all, resource) {
                for child in &mut self.of_peers[peers.slot()] {
                    child.steady[resource] = share;
                }
            }
            for (peers, share) in self.split(cluster, fair[resource], &active, resource) {
                let [_idle, child] = &mut self.of_peers[peers.slot()];
                child.fair.share[resource] = share;
                child.min_target.share[resource] = share.min(child.min[resource]);
            }
        }
    }

    /// The part of `total` for each member of each group, given how many members take part.
    fn split(
        &self,
        cluster: &Cluster,
        total: f64,
        groups: &[(PeersKey, u32)],
        resource: usize,
    ) -> Vec<(PeersKey, f64)> {
        let bounds_of = |&(peers, count): &(PeersKey, u32)| {
            let [shares, _] = &self.of_peers[peers.slot()];
            let weight = cluster.index.peers[peers].settings.weight;
            let count = f64::from(count);
            Child { count, weight, min: shares.min[resource], max: shares.max[resource] }
        };
        let parts = water_fill(total, &groups.iter().map(bounds_of).collect::<Vec<_>>());
        let snapped = parts.into_iter().map(|part| self.snap(part, resource));
        groups.iter().map(|&(peers, _)| peers).zip(snapped).collect()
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
            _ if app.spec.weight == 0.0 => 0.0,
            _ => {
                let highest = leaf.active_weights.get_max().filter(|it| it.0 == app.spec.priority);
                highest.map_or(0.0, |(_, all)| app.spec.weight / all.value())
            }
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
