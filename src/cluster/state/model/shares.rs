//! The shares of all queues, and the thresholds that usage is compared with.

use std::sync::Arc;

use super::keys::{PeersKey, QueueKey};
use crate::cluster::types::{Amounts, ResourceMask, Share, Size};

/// A share that usage is compared with, in only the resources that count for the entity.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ShareThreshold {
    pub share: Share,
    pub counted: ResourceMask,
}

impl ShareThreshold {
    /// Whether `held` is under the share in every resource with a positive share, and is zero in
    /// the others. It is false if no share is positive.
    pub fn is_below(&self, held: &Amounts) -> bool {
        let under =
            |resource| held[resource] == 0 || (held[resource] as f64) < self.share[resource];
        self.counted.all(under) && self.counted.any(|resource| self.share[resource] > 0.0)
    }

    pub fn is_above(&self, held: &Amounts) -> bool {
        self.is_above_in(held, self.counted)
    }

    /// Whether `held` exceeds the share in any counted resource of `some_of`.
    pub fn is_above_in(&self, held: &Amounts, some_of: ResourceMask) -> bool {
        (self.counted & some_of).any(|resource| held[resource] as f64 > self.share[resource])
    }

    pub fn is_reached_in(&self, held: &Amounts, some_of: ResourceMask) -> bool {
        (self.counted & some_of).any(|resource| held[resource] as f64 >= self.share[resource])
    }

    /// The largest ratio of `held` to the share. Any use of a resource with no share gives
    /// infinity.
    pub fn fullness(&self, held: &Amounts) -> f64 {
        let used = self.counted.into_iter().filter(|&resource| held[resource] > 0);
        used.map(|resource| held[resource] as f64 / self.share[resource]).fold(0.0, f64::max)
    }

    /// Whether `size` has any of the resources that count.
    pub fn concerns(&self, size: &Size) -> bool {
        !(self.counted & size.kinds).is_empty()
    }
}

#[derive(Clone, Debug, Default)]
pub struct QueueShares {
    /// The instantaneous fair share, which is divided among active queues only.
    pub fair: ShareThreshold,
    /// The share that the queue would have if every queue were active.
    pub steady: Share,
    /// The queue's `min`, capped at its fair share.
    pub min_target: ShareThreshold,
    /// Its `min` and `max`, with percentages worked out. A missing `max` is infinite.
    pub min: Share,
    pub max: Share,
    /// The resources that its `max` names.
    pub capped: ResourceMask,
    /// The resources that count for its children.
    pub(in crate::cluster) counted: ResourceMask,
}

impl QueueShares {
    /// By how much `held` and `ask` together would pass the queue's `max` in one resource.
    pub fn over_max(&self, held: u64, ask: &Size, resource: usize) -> u64 {
        // The cast rounds down, and takes an infinite max to the largest integer.
        (held + ask[resource]).saturating_sub(self.max[resource] as u64)
    }
}

pub struct Shares {
    /// For each group of peers, the shares of an idle member and of an active one.
    pub(in crate::cluster) of_peers: Vec<[QueueShares; 2]>,
    /// For each queue, its peers and whether it is active.
    pub(in crate::cluster) members: Arc<Vec<(PeersKey, bool)>>,
    pub(in crate::cluster) kinds: ResourceMask,
    /// The rounding error that a share may have in each resource.
    pub(in crate::cluster) noise: Share,
}

impl std::ops::Index<QueueKey> for Shares {
    type Output = QueueShares;

    fn index(&self, queue: QueueKey) -> &QueueShares {
        let (peers, is_active) = self.members[queue.slot()];
        &self.of_peers[peers.slot()][usize::from(is_active)]
    }
}
