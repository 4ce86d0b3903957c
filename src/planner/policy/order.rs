//! Fair order: whose pending unit is served next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use foldhash::HashMap;

use super::equivalence::Memo;
use crate::cluster::{AppKey, Cluster, Entity, Policy, QueueKey, RankBy, RequestKey, Seq, Time};
use crate::planner::quantize;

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
    /// `None` once it has nothing left to serve.
    rank: Option<Rank>,
    /// A queue's, by their seats. One that has changed its rank is in it more than once.
    children: BinaryHeap<Reverse<(Rank, usize)>>,
    /// An app's that are still to serve, as positions in `Order::requests`.
    requests: Range<usize>,
}

/// The entities that still have a request to serve in this cycle.
pub struct Order {
    now: Time,
    /// Queues and then apps, each by name, so that an app's seat can be found by a binary search.
    seats: Vec<Entry>,
    queues: HashMap<QueueKey, usize>,
    requests: Vec<RequestKey>,
    /// The seat of the app whose turn it is.
    turn: usize,
}

impl Order {
    pub fn new(cluster: &Cluster, now: Time) -> Self {
        let (seats, queues, requests) = Default::default();
        let mut order = Self { now, seats, queues, requests, turn: ROOT };
        for &key in cluster.index.queues.values() {
            let queue = &cluster.queues[key];
            if queue.waiting_below > 0 {
                let (entity, parent) = (Entity::Queue(key), queue.parent().unwrap_or(key));
                order.queues.insert(key, order.seats.len());
                order.seat(entity, parent, rank(cluster, entity, now), 0..0);
            }
        }
        order.seats.reserve_exact(cluster.index.waiting_apps.len());
        let mut memo = Memo::new();
        for &key in cluster.index.waiting_apps.values() {
            let (entity, requests) = (Entity::App(key), order.line_up(cluster, key));
            let (class, measures, _) = memo.get(cluster, key, || rank(cluster, entity, now));
            let rank = (class, measures, cluster.apps[key].seq);
            order.seat(entity, cluster.apps[key].queue, rank, requests);
        }
        order
    }

    fn line_up(&mut self, cluster: &Cluster, app: AppKey) -> Range<usize> {
        let is_open = |key: &RequestKey| {
            cluster.requests[*key].waiting && cluster.requests[*key].unclaimed() > 0
        };
        let (start, pending) = (self.requests.len(), &cluster.apps[app].pending);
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

    fn seat(&mut self, entity: Entity, parent: QueueKey, rank: Rank, requests: Range<usize>) {
        let (seat, parent) = (self.seats.len(), self.queues[&parent]);
        let children = BinaryHeap::new();
        self.seats.push(Entry { entity, parent, rank: Some(rank), children, requests });
        if seat != ROOT {
            self.seats[parent].children.push(Reverse((rank, seat)));
        }
    }

    pub fn next(&mut self) -> Option<RequestKey> {
        let mut at = ROOT;
        loop {
            let seat = self.seats.get(at)?;
            if !seat.requests.is_empty() {
                self.turn = at;
                return Some(self.requests[seat.requests.start]);
            }
            match seat.children.peek() {
                Some(&Reverse((rank, child))) if self.seats[child].rank == Some(rank) => at = child,
                Some(_) => _ = self.seats[at].children.pop(),
                None if at == ROOT => return None,
                None => {
                    self.seats[at].rank = None;
                    at = self.seats[at].parent;
                }
            }
        }
    }

    /// Drops the request that `next` gave, for the rest of the cycle.
    pub fn pass_over(&mut self) {
        self.seats[self.turn].requests.start += 1;
    }

    /// To be called after every change in what an app has settled.
    pub fn note_change(&mut self, cluster: &Cluster, app: AppKey) {
        if let Some(seat) = self.seat_of(cluster, app) {
            self.rank_again(cluster, seat);
        }
        for queue in &cluster.leaf(app).path[1..] {
            if let Some(&seat) = self.queues.get(queue) {
                self.rank_again(cluster, seat);
            }
        }
    }

    fn seat_of(&self, cluster: &Cluster, app: AppKey) -> Option<usize> {
        if self.seats[self.turn].entity == Entity::App(app) {
            return Some(self.turn);
        }
        let id = |seat: &Entry| match seat.entity {
            Entity::App(other) => Some(&cluster.apps[other].id),
            Entity::Queue(_) => None,
        };
        self.seats.binary_search_by_key(&Some(&cluster.apps[app].id), id).ok()
    }

    fn rank_again(&mut self, cluster: &Cluster, seat: usize) {
        let Entry { entity, parent, rank: Some(old), .. } = self.seats[seat] else { return };
        let new = rank(cluster, entity, self.now);
        if new == old {
            return;
        }
        self.seats[seat].rank = Some(new);
        let siblings = &mut self.seats[parent].children;
        if let Some(mut first) = siblings.peek_mut().filter(|first| first.0 == (old, seat)) {
            *first = Reverse((new, seat));
            return;
        }
        siblings.push(Reverse((new, seat)));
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
        let present = fair.over.into_iter().filter(|&kind| cluster.capacity[kind] > 0);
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
