//! A set of values for each key.

use std::hash::Hash;

use imbl::OrdSet;

use super::lookup::Lookup;

/// A key is dropped with its last value.
#[derive(Clone)]
pub struct Multimap<K, V>(Lookup<K, OrdSet<V>>);

impl<K, V> Default for Multimap<K, V> {
    fn default() -> Self {
        Self(Lookup::default())
    }
}

impl<K: Clone + Eq + Hash, V: Clone + Ord> Multimap<K, V> {
    pub fn get(&self, key: &K) -> Option<&OrdSet<V>> {
        self.0.get(key)
    }

    pub fn values(&self, key: &K) -> impl DoubleEndedIterator<Item = &V> + use<'_, K, V> {
        self.get(key).into_iter().flatten()
    }

    pub fn insert(&mut self, key: &K, value: V) {
        self.0.entry(key.clone()).or_default().insert(value);
    }

    pub fn remove(&mut self, key: &K, value: &V) {
        let Some(values) = self.0.get_mut(key) else { return };
        values.remove(value);
        if values.is_empty() {
            self.0.remove(key);
        }
    }

    /// Panics unless it holds exactly these pairs.
    #[cfg(test)]
    #[track_caller]
    pub fn assert_holds(&self, pairs: impl Iterator<Item = (K, V)>) {
        let mut counted = Self::default();
        pairs.for_each(|(key, value)| counted.insert(&key, value));
        assert_eq!(self.0.len(), counted.0.len());
        assert!(self.0.iter().all(|(key, values)| counted.get(key) == Some(values)));
    }
}
