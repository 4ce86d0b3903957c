//! Sibling queues that get equal shares. Shares are divided among such groups, so that ten thousand
//! queues of a few kinds cost no more than a few queues.

use std::sync::Arc;

use super::keys::QueueKey;
use super::queue::Queue;
use crate::cluster::config::{Policy, Settings, parent_of};
use crate::cluster::types::{Bound, Bounds, Name};

#[derive(Clone, Debug)]
pub struct Peers {
    pub parent: Option<QueueKey>,
    /// The settings of any one of them.
    pub settings: Arc<Settings>,
    pub count: u32,
    pub active: u32,
}

/// All that a queue's shares depend on, but for whether it is active. Siblings sort together, after
/// their parent, and in an order that is the same after a restart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ShareTerms {
    parent: Option<Name>,
    weight: u64,
    counts_only_memory: bool,
    /// Each bound of `min` and of `max`, with whether it is a percentage.
    bounds: [Vec<(Name, bool, u64)>; 2],
}

impl ShareTerms {
    pub fn of(queue: &Queue) -> Self {
        let sortable = |(name, bound): (&Name, &Bound)| match *bound {
            Bound::Amount(amount) => (name.clone(), false, amount),
            Bound::Percent(percent) => (name.clone(), true, percent.to_bits()),
        };
        let Settings { weight, policy, min, max, .. } = &*queue.settings;
        Self {
            parent: parent_of(&queue.name).map(Name::known),
            weight: weight.to_bits(),
            counts_only_memory: *policy == Policy::Fair,
            bounds: [min, max].map(|Bounds(bounds)| bounds.iter().map(sortable).collect()),
        }
    }
}
