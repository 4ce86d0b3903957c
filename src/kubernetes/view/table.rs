//! The objects of one kind, by key.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

pub enum Update<T> {
    Put(String, T),
    Remove(String, T),
    /// A new list stands in for the events that a broken watch has missed.
    Replace(Vec<(String, T)>),
}

pub struct Table<T> {
    pub(super) rows: BTreeMap<String, T>,
    pub(super) changed: BTreeSet<String>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { rows: BTreeMap::new(), changed: BTreeSet::new() }
    }
}

impl<T: PartialEq> Table<T> {
    pub fn get(&self, key: &str) -> Option<&T> {
        self.rows.get(key)
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &T> {
        within(&self.rows, namespace)
    }

    pub(super) fn apply(&mut self, update: Update<T>) {
        match update {
            Update::Put(key, row) if self.rows.get(&key) == Some(&row) => {}
            Update::Put(key, row) => {
                self.changed.insert(key.clone());
                self.rows.insert(key, row);
            }
            Update::Remove(key, _) => {
                self.rows.remove(&key);
                self.changed.insert(key);
            }
            Update::Replace(rows) => {
                let old = std::mem::replace(&mut self.rows, rows.into_iter().collect());
                let keys = old.keys().chain(self.rows.keys());
                self.changed
                    .extend(keys.filter(|&key| old.get(key) != self.rows.get(key)).cloned());
            }
        }
    }
}

/// The rows whose key is `NAMESPACE/...`. In ASCII, a zero follows the slash.
pub(super) fn within<'a, K: Ord + std::borrow::Borrow<str>, T>(
    rows: &'a BTreeMap<K, T>,
    namespace: &str,
) -> impl Iterator<Item = &'a T> + use<'a, K, T> {
    let (first, end) = (format!("{namespace}/"), format!("{namespace}0"));
    rows.range::<str, _>((Bound::Included(&*first), Bound::Excluded(&*end))).map(|(_, row)| row)
}
