//! Equivalence classes of apps that hold nothing yet.
//!
//! A long queue is mostly such apps, and the rules tell few of them apart, so a cycle works out
//! each answer once for a class.

use foldhash::HashMap;

use crate::cluster::{AppKey, Cluster, Policy, QueueKey};

/// All that the share and the load of an app that holds nothing depend on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EquivalenceClass {
    leaf: QueueKey,
    weight: u64,
    priority: i32,
}

impl EquivalenceClass {
    /// The first app of a `fifo` leaf has no class, as its share is unique.
    pub fn of(cluster: &Cluster, key: AppKey) -> Option<Self> {
        let (app, leaf) = (&cluster.apps[key], cluster.leaf(key));
        let is_first = || leaf.active.get_min().is_some_and(|first| first.1 == key);
        let is_favoured = leaf.settings.policy == Policy::Fifo && is_first();
        (app.containers.is_empty() && app.claims == 0 && !is_favoured).then_some(Self {
            leaf: app.queue,
            weight: app.spec.weight.to_bits(),
            priority: app.spec.priority,
        })
    }
}

/// Answers that depend on nothing but an app's share and load, while the shares hold.
pub struct Memo<T>(HashMap<EquivalenceClass, T>);

impl<T: Copy> Memo<T> {
    pub fn new() -> Self {
        Self(HashMap::default())
    }

    pub fn get(&mut self, cluster: &Cluster, app: AppKey, answer: impl FnOnce() -> T) -> T {
        match EquivalenceClass::of(cluster, app) {
            Some(equivalence_class) => *self.0.entry(equivalence_class).or_insert_with(answer),
            None => answer(),
        }
    }
}
