//! The shares of all queues, and the thresholds that usage is compared with.

use super::keys::QueueKey;
use crate::cluster::types::{Amounts, ResourceMask, Share, Size};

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
        let under =
            |resource| held[resource] == 0 || (held[resource] as f64) < self.share[resource];
        self.over.all(under) && self.over.any(|resource| self.share[resource] > 0.0)
    }

    pub fn is_above(&self, held: &Amounts) -> bool {
        self.is_above_in(held, self.over)
    }

    pub fn is_above_in(&self, held: &Amounts, some_of: ResourceMask) -> bool {
        (self.over & some_of).any(|resource| held[resource] as f64 > self.share[resource])
    }

    pub fn is_reached_in(&self, held: &Amounts, some_of: ResourceMask) -> bool {
        (self.over & some_of).any(|resource| held[resource] as f64 >= self.share[resource])
    }

    /// The largest ratio of `held` to the mark. Any use of a resource with no share is infinite.
    pub fn fullness(&self, held: &Amounts) -> f64 {
        let used = self.over.into_iter().filter(|&resource| held[resource] > 0);
        used.map(|resource| held[resource] as f64 / self.share[resource]).fold(0.0, f64::max)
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
    pub(in crate::cluster) queues: Vec<QueueShares>,
    pub(in crate::cluster) kinds: ResourceMask,
    /// How far arithmetic may have moved a share in each resource.
    pub(in crate::cluster) noise: Share,
}

impl std::ops::Index<QueueKey> for Shares {
    type Output = QueueShares;

    fn index(&self, queue: QueueKey) -> &QueueShares {
        &self.queues[queue.slot()]
    }
}
