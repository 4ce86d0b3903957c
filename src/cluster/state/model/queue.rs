//! A queue, with the sums that are kept over the apps below it.

use std::cmp::Reverse;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

use super::entity::{Clocks, Load};
use super::footprint::Footprint;
use super::history::History;
use super::keys::{AppKey, QueueKey};
use crate::cluster::config::Settings;
use crate::cluster::types::{Amounts, Name, Seq};

#[derive(Clone, Debug)]
pub struct Queue {
    pub name: Name,
    /// The path leads from `root` down to this queue, and includes both.
    pub path: Arc<[QueueKey]>,
    /// The children are sorted by name.
    pub children: Arc<[QueueKey]>,
    pub settings: Arc<Settings>,
    pub load: Load,
    pub history: History,
    pub clocks: Clocks,
    /// The active apps of a leaf: the highest priority first, and then the earliest.
    pub active: OrdMap<(Reverse<i32>, Seq), AppKey>,
    /// Those of them that have a container: the lowest priority first, and then the earliest.
    pub holders: OrdMap<(i32, Seq), AppKey>,
    /// The weight of the active apps of each priority.
    pub active_weights: OrdMap<i32, WeightSum>,
    /// How many active apps are anywhere below it.
    pub active_below: u32,
    /// How many apps with a waiting unit are anywhere below it.
    pub waiting_below: u32,
    /// The `seq` of each app below it that has a pending unit.
    pub pending_apps: OrdSet<Seq>,
    /// How many admitted, unfinished apps are anywhere below it.
    pub running_below: u32,
    /// How many apps are directly in it, including finished ones that are still in memory.
    pub app_count: u32,
    /// The sum of the live masters below it, and of what is held for masters.
    pub masters: Amounts,
    /// All that is in memory below it, including finished apps and withdrawn requests.
    pub footprint: Footprint,
}

impl Queue {
    pub fn parent(&self) -> Option<QueueKey> {
        self.depth().checked_sub(1).map(|depth| self.path[depth])
    }

    pub fn depth(&self) -> usize {
        self.path.len() - 1
    }

    /// The depth of the lowest common ancestor of the two queues.
    pub fn lca_depth(&self, other: &Self) -> usize {
        self.path.iter().zip(other.path.iter()).take_while(|(own, other)| own == other).count() - 1
    }

    pub fn is_leaf(&self) -> bool {
        !self.settings.is_parent
    }

    /// The priorities that have a container in a leaf, from the lowest up.
    pub fn held_priorities(&self) -> impl Iterator<Item = i32> {
        let lowest = self.holders.get_min().map(|&((priority, _), _)| priority);
        std::iter::successors(lowest, |&priority| {
            self.holders.range((priority, Seq::MAX)..).next().map(|(&(next, _), _)| next)
        })
    }

    pub(in crate::cluster) fn activate(
        &mut self,
        app: AppKey,
        seq: Seq,
        (priority, weight): Stake,
    ) {
        self.active.insert((Reverse(priority), seq), app);
        self.active_weights.entry(priority).or_default().add(weight);
    }

    pub(in crate::cluster) fn deactivate(&mut self, seq: Seq, (priority, weight): Stake) {
        self.active.remove(&(Reverse(priority), seq));
        self.active_weights[&priority].remove(weight);
        let mut others = self.active.range((Reverse(priority), 0)..=(Reverse(priority), Seq::MAX));
        if others.next().is_none() {
            self.active_weights.remove(&priority);
        }
    }
}

/// An app's priority and weight, which decide its part of the leaf's share.
type Stake = (i32, f64);

/// A sum of weights in fixed point, which is exact however often apps come and go.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WeightSum(u128);

impl WeightSum {
    /// 2^80 keeps every bit of the least weight, and leaves room for the most apps of the largest.
    const ONE: f64 = (1_u128 << 80) as f64;

    fn add(&mut self, weight: f64) {
        self.0 += (weight * Self::ONE) as u128;
    }

    fn remove(&mut self, weight: f64) {
        self.0 -= (weight * Self::ONE) as u128;
    }

    pub fn value(self) -> f64 {
        self.0 as f64 / Self::ONE
    }
}
