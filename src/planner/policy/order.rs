//! Fair order: whose pending unit is allocated next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use foldhash::HashMap;

use super::equivalence::Memo;
use super::quantize::quantize;
use crate::cluster::{AppKey, Cluster, Entity, Policy, QueueKey, RankBy, RequestKey, Seq, Time};

const ROOT: usize = 0;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    BelowMin,
    BelowShare,
    Satisfied,
}

/// Least goes first: by class, by the two measures of use, and then by the earliest pending app.
type Rank = (Class, [u64; 2], Seq);

struct Entry {
    entity: Entity,
    parent: usize,
    /// The rank is `None` once the entity has no request left in this cycle.
    rank: Option<Rank>,
    /// The entries of a queue's children, in fair order. A child that changes rank is pushed again.
    children: BinaryHeap<Reverse<(Rank, usize)>>,
    /// The requests that an app has left in this cycle, as positions in `Order::requests`.
    requests: Range<usize>,
}

/// The entities that still have a request to allocate in this cycle.
pub struct Order {
    now: Time,
    /// Queues come first and then apps, each by name, so that a binary search finds an app.
    entries: Vec<Entry>,
    queues: HashMap<QueueKey, usize>,
    requests: Vec<RequestKey>,
    /// The entry of the app whose turn it is.
    turn: usize,
}

impl Order {
    pub fn new(cluster: &Cluster, now: Time) -> Self {
        let mut order = Self {
            now,
            entries: Vec::new(),
            queues: HashMap::default(),
            requests: Vec::new(),
            turn: ROOT,
        };
        for &key in cluster.index.queues.values() {
            let queue = &cluster.queues[key];
            if queue.waiting_below > 0 {
                let (entity, parent) = (Entity::Queue(key), queue.parent().unwrap_or(key));
                order.queues.insert(key, order.entries.len());
                order.add_entry(entity, parent, rank(cluster, entity, now), 0..0);
            }
        }
        order.entries.reserve_exact(cluster.index.waiting_apps.len());
        let mut memo = Memo::new();
        for &key in cluster.index.waiting_apps.values() {
            let entity = Entity::App(key);
            let requests = order.add_requests(cluster, key);
            let (class, measures, _) = memo.get(cluster, key, || rank(cluster, entity, now));
            let rank = (class, measures, cluster.apps[key].seq);
            order.add_entry(entity, cluster.apps[key].queue, rank, requests);
        }
        order
    }

    fn add_requests(&mut self, cluster: &Cluster, app: AppKey) -> Range<usize> {
        let is_open = |key: &RequestKey| {
            cluster.requests[*key].waiting && cluster.requests[*key].unclaimed() > 0
        };
        let start = self.requests.len();
        let pending = &cluster.apps[app].pending;
        // Most apps have one request, and starting an iterator costs more than all the rest here.
        match pending.get_min().filter(|_| pending.len() == 1) {
            Some((_, only)) => self.requests.extend(Some(*only).filter(is_open)),
            None => self.requests.extend(pending.values().copied().filter(is_open)),
        }
        self.requests[start..].sort_by_key(|&key| {
            let spec = &cluster.requests[key].spec;
            Reverse((spec.master, spec.priority))
        });
        start..self.requests.len()
    }

    fn add_entry(&mut self, entity: Entity, parent: QueueKey, rank: Rank, requests: Range<usize>) {
        let position = self.entries.len();
        let parent = self.queues[&parent];
        let children = BinaryHeap::new();
        self.entries.push(Entry { entity, parent, rank: Some(rank), children, requests });
        if position != ROOT {
            self.entries[parent].children.push(Reverse((rank, position)));
        }
    }

    pub fn next(&mut self) -> Option<RequestKey> {
        let mut at = ROOT;
        loop {
            let entry = self.entries.get(at)?;
            if !entry.requests.is_empty() {
                self.turn = at;
                return Some(self.requests[entry.requests.start]);
            }
            match entry.children.peek() {
                Some(&Reverse((rank, child))) if self.entries[child].rank == Some(rank) => {
                    at = child
                }
                Some(_) => _ = self.entries[at].children.pop(),
                None if at == ROOT => return None,
                None => {
                    self.entries[at].rank = None;
                    at = self.entries[at].parent;
                }
            }
        }
    }

    /// Drops the request that `next` gave, for the rest of the cycle.
    pub fn pass_over(&mut self) {
        self.entries[self.turn].requests.start += 1;
    }

    /// The caller must report every change in what an app has settled.
    pub fn note_change(&mut self, cluster: &Cluster, app: AppKey) {
        if let Some(position) = self.position_of(cluster, app) {
            self.rank_again(cluster, position);
        }
        for queue in &cluster.leaf(app).path[1..] {
            if let Some(&position) = self.queues.get(queue) {
                self.rank_again(cluster, position);
            }
        }
    }

    fn position_of(&self, cluster: &Cluster, app: AppKey) -> Option<usize> {
        if self.entries[self.turn].entity == Entity::App(app) {
            return Some(self.turn);
        }
        let id = |entry: &Entry| match entry.entity {
            Entity::App(other) => Some(&cluster.apps[other].id),
            Entity::Queue(_) => None,
        };
        self.entries.binary_search_by_key(&Some(&cluster.apps[app].id), id).ok()
    }

    fn rank_again(&mut self, cluster: &Cluster, position: usize) {
        let Entry { entity, parent, rank: Some(old), .. } = self.entries[position] else { return };
        let new = rank(cluster, entity, self.now);
        if new == old {
            return;
        }
        self.entries[position].rank = Some(new);
        let siblings = &mut self.entries[parent].children;
        if let Some(mut first) = siblings.peek_mut().filter(|first| first.0 == (old, position)) {
            *first = Reverse((new, position));
            return;
        }
        siblings.push(Reverse((new, position)));
    }
}

fn rank(cluster: &Cluster, entity: Entity, now: Time) -> Rank {
    let queue = cluster.queue_of(entity);
    let (weight, arrival) = match entity {
        Entity::Queue(_) => {
            (queue.settings.weight, queue.pending_apps.get_min().copied().unwrap_or(Seq::MAX))
        }
        Entity::App(app) if queue.settings.policy == Policy::Fifo => {
            return (Class::Satisfied, [0, 0], cluster.apps[app].seq);
        }
        Entity::App(app) => (cluster.apps[app].spec.weight, cluster.apps[app].seq),
    };
    let (settled, fair) = (&cluster.load(entity).settled, cluster.fair_share(entity));
    let class = if cluster.min_target(entity).is_some_and(|target| target.is_below(settled)) {
        Class::BelowMin
    } else if fair.is_below(settled) {
        Class::BelowShare
    } else {
        Class::Satisfied
    };
    let per_weight = |amount: &dyn Fn(usize) -> f64| {
        let present = fair.counted.into_iter().filter(|&kind| cluster.capacity[kind] > 0);
        let fractions = present.map(|kind| amount(kind) / cluster.capacity[kind] as f64);
        if weight > 0.0 { quantize(fractions.fold(0.0, f64::max) / weight) } else { u64::MAX }
    };
    let usage = per_weight(&|kind| settled[kind] as f64);
    let Entity::Queue(key) = entity else { return (class, [usage, 0], arrival) };
    let used = cluster.history(key, now).used;
    let history = per_weight(&|kind| used[kind]);
    match queue.parent().map(|parent| cluster.queues[parent].settings.rank_by) {
        Some(RankBy::History) => (class, [history, usage], arrival),
        Some(RankBy::Usage) | None => (class, [usage, history], arrival),
    }
}
