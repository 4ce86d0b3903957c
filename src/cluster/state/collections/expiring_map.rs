//! A map by name whose entries can be forgotten oldest first.

use imbl::{OrdMap, OrdSet};

use crate::cluster::types::{Name, Time};

/// The caller decides when entries expire, through `forget_while`.
#[derive(Clone)]
pub struct ExpiringMap<T> {
    pub by_name: OrdMap<Name, (Time, T)>,
    by_age: OrdSet<(Time, Name)>,
}

impl<T> Default for ExpiringMap<T> {
    fn default() -> Self {
        Self { by_name: OrdMap::new(), by_age: OrdSet::new() }
    }
}

impl<T: Clone> ExpiringMap<T> {
    pub fn insert(&mut self, name: &Name, at: Time, value: T) {
        self.remove(name);
        self.by_name.insert(name.clone(), (at, value));
        self.by_age.insert((at, name.clone()));
    }

    pub fn remove(&mut self, name: &Name) {
        if let Some((at, _)) = self.by_name.remove(name) {
            self.by_age.remove(&(at, name.clone()));
        }
    }

    pub fn oldest(&self) -> Option<&Name> {
        self.by_age.get_min().map(|(_, name)| name)
    }

    /// Forgets the oldest entry for as long as `stale` holds of its time and of how many are left.
    pub fn forget_while(&mut self, stale: impl Fn(Time, usize) -> bool) {
        while let Some((at, name)) = self.by_age.get_min().cloned()
            && stale(at, self.by_age.len())
        {
            self.remove(&name);
        }
    }
}
