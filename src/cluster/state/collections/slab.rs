//! A slab whose clones share their rows until one of them writes.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

const CHUNK: usize = 64;

/// The position of a row. Positions are reused and differ after a restart, so no decision may
/// depend on their order.
pub trait Key: Copy {
    fn from_slot(slot: u32) -> Self;
    fn slot(self) -> usize;
}

type Chunk<T> = [Option<Arc<T>>; CHUNK];

/// A clone costs two reference counts. The first write to a row after it copies that row, its
/// chunk of pointers and the list of chunks.
#[derive(Clone)]
pub struct Slab<K, T> {
    chunks: Arc<Vec<Arc<Chunk<T>>>>,
    vacant: imbl::OrdSet<u32>,
    slots: u32,
    key: PhantomData<K>,
}

impl<K, T> Default for Slab<K, T> {
    fn default() -> Self {
        Self { chunks: Arc::default(), vacant: imbl::OrdSet::new(), slots: 0, key: PhantomData }
    }
}

impl<K: Key, T: Clone> Slab<K, T> {
    pub fn len(&self) -> usize {
        self.slots() - self.vacant.len()
    }

    /// One more than the largest position in use: the length for a vector indexed by key.
    pub fn slots(&self) -> usize {
        self.slots as usize
    }

    pub fn get(&self, key: K) -> Option<&T> {
        self.chunks.get(key.slot() / CHUNK)?[key.slot() % CHUNK].as_deref()
    }

    /// The keys whose rows were inserted, written or removed since `earlier` was cloned.
    pub fn written_since(&self, earlier: &Self) -> impl Iterator<Item = K> {
        let chunk = |slab: &Self, at: usize| slab.chunks.get(at).map(Arc::as_ptr);
        let row = |slab: &Self, key| slab.get(key).map(std::ptr::from_ref);
        let chunks = 0..self.chunks.len().max(earlier.chunks.len());
        let written = chunks.filter(move |&at| chunk(self, at) != chunk(earlier, at));
        let slots = written.flat_map(|at| at * CHUNK..(at + 1) * CHUNK);
        let keys = slots.map(|slot| K::from_slot(slot as u32));
        keys.filter(move |&key| row(self, key) != row(earlier, key))
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, &T)> {
        let rows = self.chunks.iter().flat_map(|chunk| chunk.iter()).zip(0..);
        rows.filter_map(|(row, slot)| Some((K::from_slot(slot), row.as_deref()?)))
    }

    pub(in crate::cluster) fn insert(&mut self, row: impl FnOnce(K) -> T) -> K {
        let slot = self.vacant.remove_min().unwrap_or_else(|| {
            self.slots += 1;
            self.slots - 1
        });
        let key = K::from_slot(slot);
        if key.slot() == self.chunks.len() * CHUNK {
            Arc::make_mut(&mut self.chunks).push(Arc::new([const { None }; CHUNK]));
        }
        *self.cell(key) = Some(Arc::new(row(key)));
        key
    }

    pub(in crate::cluster) fn remove(&mut self, key: K) -> Arc<T> {
        self.vacant.insert(key.slot() as u32);
        self.cell(key).take().expect("a key outlived its row")
    }

    fn cell(&mut self, key: K) -> &mut Option<Arc<T>> {
        let chunk = &mut Arc::make_mut(&mut self.chunks)[key.slot() / CHUNK];
        &mut Arc::make_mut(chunk)[key.slot() % CHUNK]
    }
}

impl<K: Key, T: Clone> Index<K> for Slab<K, T> {
    type Output = T;

    fn index(&self, key: K) -> &T {
        self.get(key).expect("a key outlived its row")
    }
}

impl<K: Key, T: Clone> IndexMut<K> for Slab<K, T> {
    fn index_mut(&mut self, key: K) -> &mut T {
        Arc::make_mut(self.cell(key).as_mut().expect("a key outlived its row"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::NodeKey;

    #[test]
    fn a_clone_does_not_see_later_writes() {
        let mut slab = Slab::<NodeKey, _>::default();
        let keys: Vec<_> = (0..200).map(|number| slab.insert(|_| number)).collect();
        let before = slab.clone();
        slab[keys[70]] = -1;
        slab.remove(keys[3]);
        assert_eq!(slab.insert(|_| -2), keys[3]);
        assert!(slab.written_since(&before).eq([keys[3], keys[70]]));
        assert!(before.iter().map(|(_, row)| *row).eq(0..200));
        assert_eq!((slab[keys[70]], slab[keys[3]], slab.len()), (-1, -2, 200));
    }
}
