//! Fair order: whose pending unit is served next.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::HashMap;

use super::coarse;
use crate::cluster::{AppKey, Cluster, Entity, Name, Policy, QueueKey, RequestKey};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    BelowMin,
    BelowShare,
    Satisfied,
}

/// Least goes first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    class: Class,
    /// The dominant fraction for each unit of weight or, in a `fifo` leaf, the order of arrival.
    served: u64,
    name: Name,
    entity: Entity,
}

/// The entities that still have a request to serve in this cycle.
pub struct Order {
    root: QueueKey,
    children: HashMap<QueueKey, BTreeSet<Rank>>,
    ranks: HashMap<Entity, Rank>,
    /// The next to serve is last.
    requests: HashMap<AppKey, Vec<RequestKey>>,
}

impl Order {
    pub fn new(cluster: &Cluster) -> Self {
        let (children, ranks, requests) = Default::default();
        let mut order = Self { root: cluster.root(), children, ranks, requests };
        for &app in cluster.index.waiting_apps.values() {
            let pending = cluster.apps[app].pending.values().copied();
            let is_open = |key: &RequestKey| {
                cluster.requests[*key].waiting && cluster.requests[*key].unclaimed() > 0
            };
            let mut requests: Vec<_> = pending.filter(is_open).collect();
            if requests.is_empty() {
                continue;
            }
            requests.sort_by_key(|&key| {
                let request = &cluster.requests[key];
                (request.spec.master, request.spec.priority, Reverse(request.seq))
            });
            order.requests.insert(app, requests);
            for (entity, parent) in lineage(cluster, app) {
                if order.ranks.contains_key(&entity) {
                    break;
                }
                let rank = rank(cluster, entity);
                order.ranks.insert(entity, rank.clone());
                order.children.entry(parent).or_default().insert(rank);
            }
        }
        order
    }

    pub fn next(&self) -> Option<RequestKey> {
        let mut queue = self.root;
        loop {
            match self.children.get(&queue)?.first()?.entity {
                Entity::Queue(child) => queue = child,
                Entity::App(app) => return self.requests[&app].last().copied(),
            }
        }
    }

    /// Drops the request that `next` gave, which belongs to `app`, for the rest of the cycle.
    pub fn pass_over(&mut self, cluster: &Cluster, app: AppKey) {
        let requests = self.requests.entry(app).or_default();
        requests.pop();
        if !requests.is_empty() {
            return;
        }
        for (entity, parent) in lineage(cluster, app) {
            let siblings = self.children.entry(parent).or_default();
            if let Some(rank) = self.ranks.remove(&entity) {
                siblings.remove(&rank);
            }
            if !siblings.is_empty() {
                break;
            }
        }
    }

    /// To be called after every change in what an app has settled.
    pub fn note_change(&mut self, cluster: &Cluster, app: AppKey) {
        for (entity, parent) in lineage(cluster, app) {
            if let (Some(known), Some(siblings)) = (self.ranks.get_mut(&entity), self.children.get_mut(&parent))
                // An only child has nobody to overtake, and no sibling joins during a cycle.
                && siblings.len() > 1
            {
                siblings.remove(known);
                *known = rank(cluster, entity);
                siblings.insert(known.clone());
            }
        }
    }
}

/// An app and the queues above it but `root`, each with its parent, from the bottom up.
fn lineage(cluster: &Cluster, app: AppKey) -> impl Iterator<Item = (Entity, QueueKey)> {
    cluster.branch(app, 0).rev().zip(cluster.leaf(app).path.iter().rev().copied())
}

fn rank(cluster: &Cluster, entity: Entity) -> Rank {
    let queue = cluster.queue_of(entity);
    let (name, weight) = match entity {
        Entity::Queue(_) => (queue.name.clone(), queue.settings.weight),
        Entity::App(app) => {
            let app = &cluster.apps[app];
            if queue.settings.policy == Policy::Fifo {
                return Rank {
                    class: Class::Satisfied,
                    served: app.seq,
                    name: app.id.clone(),
                    entity,
                };
            }
            (app.id.clone(), app.spec.weight)
        }
    };
    let (settled, fair) = (&cluster.load(entity).settled, cluster.fair_share(entity));
    let class = if cluster.min_target(entity).is_some_and(|target| target.is_below(settled)) {
        Class::BelowMin
    } else if fair.is_below(settled) {
        Class::BelowShare
    } else {
        Class::Satisfied
    };
    let present = fair.over.into_iter().filter(|&kind| cluster.capacity[kind] > 0);
    let fractions = present.map(|kind| settled[kind] as f64 / cluster.capacity[kind] as f64);
    let served =
        if weight > 0.0 { coarse(fractions.fold(0.0, f64::max) / weight) } else { u64::MAX };
    Rank { class, served, name, entity }
}
