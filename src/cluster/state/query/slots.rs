//! How many containers a queue may have.
//!
//! A node takes only so many containers, however small, and a full node is of no use to anyone. So
//! slots are shared out too. A queue's limit is a part of what the other queues have left, and not
//! of the whole. Whoever comes first, several queues then leave at least the part that is not
//! theirs.

use crate::cluster::log::event::Rules;
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::QueueKey;
use crate::cluster::types::{Name, limits};

/// Whatever its share, a queue may have this part of what others have left of the first half of
/// the slots. That keeps the limit away from ordinary jobs in a queue with a small share.
const FREE_FOR_ALL: f64 = 0.2;
/// A leaf with less than this part of its share is not held back by what its siblings have.
const SURE_PART: f64 = 0.1;
/// This keeps a limit that is a whole number but for rounding from being one less.
const NOISE: f64 = 1e-6;

/// A queue that may have no more containers.
pub struct SlotLimitReached {
    pub queue: Name,
    /// Its containers and claims.
    pub taken: u32,
    pub limit: u32,
    /// How many slots the cluster has.
    pub slots: usize,
}

impl Cluster {
    /// The lowest queue on a leaf's path that keeps it from taking another slot, if any does.
    pub fn slot_limit_reached(&self, leaf: QueueKey) -> Option<SlotLimitReached> {
        let slots = limits::CONTAINERS.min(self.nodes.len() * limits::CONTAINERS_PER_NODE);
        let all = slots as f64;
        let all_taken = (self.index.containers + self.index.held_units) as f64;
        if self.rules < Rules::Third || all_taken + 1.0 <= FREE_FOR_ALL * all / 2.0 {
            return None;
        }
        let taken = |queue| self.queues[queue].load.slots;
        let left_of = |slots: f64, queue| slots - all_taken + f64::from(taken(queue));
        let whole = |limit: f64| (limit + NOISE) as u32;

        let largest = self.steady_parts(leaf).fold(0.0, f64::max);
        if taken(leaf) < whole(SURE_PART * largest * left_of(all, leaf)) {
            return None;
        }
        self.queues[leaf].path.iter().rev().find_map(|&queue| {
            let least = self.steady_parts(queue).reduce(f64::min).unwrap_or(0.0);
            let by_share = least * left_of(all, queue);
            let limit = whole(by_share.max(FREE_FOR_ALL * left_of(all / 2.0, queue)));
            let (queue, taken) = (&self.queues[queue].name, taken(queue));
            (taken >= limit).then(|| SlotLimitReached { queue: queue.clone(), taken, limit, slots })
        })
    }

    /// A queue's steady share as a fraction of `root`'s, in each resource of which it has some.
    fn steady_parts(&self, queue: QueueKey) -> impl Iterator<Item = f64> {
        let shares = self.shares();
        let (own, all) = (&shares[queue].steady, &shares[self.queues[queue].path[0]].steady);
        let kinds = self.dimensions.all().into_iter();
        kinds.filter(|&kind| own[kind] > 0.0).map(|kind| own[kind] / all[kind])
    }
}
