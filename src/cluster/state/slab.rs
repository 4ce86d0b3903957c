//! A slab whose clones share their rows until one of them writes.

use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::{cmp, fmt};

const CHUNK: usize = 64;

/// The position of a row. Positions are reused and differ after a restart, so no decision may
/// depend on their order.
pub struct Key<T>(u32, PhantomData<fn() -> T>);

impl<T> Key<T> {
    pub fn slot(self) -> usize {
        self.0 as usize
    }
}

impl<T> Clone for Key<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Key<T> {}

impl<T> PartialEq for Key<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Key<T> {}

impl<T> PartialOrd for Key<T> {
    fn partial_cmp(&self, other: &Self) -> Option<cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for Key<T> {
    fn cmp(&self, other: &Self) -> cmp::Ordering {
        self.0.cmp(&other.0)
    }
}

impl<T> Hash for Key<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T> fmt::Debug for Key<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let table = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
        write!(f, "`{table} {}`", self.0)
    }
}

type Chunk<T> = [Option<Arc<T>>; CHUNK];

/// A clone costs two reference counts. The first write to a row after it copies that row, its
/// chunk of pointers and the list of chunks.
#[derive(Clone)]
pub struct Slab<T> {
    chunks: Arc<Vec<Arc<Chunk<T>>>>,
    vacant: imbl::OrdSet<u32>,
    slots: u32,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { chunks: Arc::default(), vacant: imbl::OrdSet::new(), slots: 0 }
    }
}

impl<T: Clone> Slab<T> {
    pub fn len(&self) -> usize {
        self.slots() - self.vacant.len()
    }

    /// One more than the largest position in use: the length for a vector indexed by key.
    pub fn slots(&self) -> usize {
        self.slots as usize
    }

    pub fn get(&self, key: Key<T>) -> Option<&T> {
        self.chunks.get(key.slot() / CHUNK)?[key.slot() % CHUNK].as_deref()
    }

    /// The positions whose row, or lack of one, is not shared with an `earlier` table.
    pub fn written_since(&self, earlier: &Self) -> impl Iterator<Item = Key<T>> {
        let chunk = |table: &Self, at: usize| table.chunks.get(at).map(Arc::as_ptr);
        let row = |table: &Self, key| table.get(key).map(std::ptr::from_ref);
        let chunks = 0..self.chunks.len().max(earlier.chunks.len());
        let written = chunks.filter(move |&at| chunk(self, at) != chunk(earlier, at));
        let slots = written.flat_map(|at| at * CHUNK..(at + 1) * CHUNK);
        let keys = slots.map(|slot| Key(slot as u32, PhantomData));
        keys.filter(move |&key| row(self, key) != row(earlier, key))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key<T>, &T)> {
        let rows = self.chunks.iter().flat_map(|chunk| chunk.iter()).zip(0..);
        rows.filter_map(|(row, slot)| Some((Key(slot, PhantomData), row.as_deref()?)))
    }

    pub(in crate::cluster) fn insert(&mut self, row: impl FnOnce(Key<T>) -> T) -> Key<T> {
        let slot = self.vacant.remove_min().unwrap_or_else(|| {
            self.slots += 1;
            self.slots - 1
        });
        let key = Key(slot, PhantomData);
        if key.slot() == self.chunks.len() * CHUNK {
            Arc::make_mut(&mut self.chunks).push(Arc::new([const { None }; CHUNK]));
        }
        *self.cell(key) = Some(Arc::new(row(key)));
        key
    }

    pub(in crate::cluster) fn remove(&mut self, key: Key<T>) -> Arc<T> {
        self.vacant.insert(key.0);
        self.cell(key).take().expect("a key outlived its row")
    }

    fn cell(&mut self, key: Key<T>) -> &mut Option<Arc<T>> {
        let chunk = &mut Arc::make_mut(&mut self.chunks)[key.slot() / CHUNK];
        &mut Arc::make_mut(chunk)[key.slot() % CHUNK]
    }
}

impl<T: Clone> Index<Key<T>> for Slab<T> {
    type Output = T;

    fn index(&self, key: Key<T>) -> &T {
        self.get(key).expect("a key outlived its row")
    }
}

impl<T: Clone> IndexMut<Key<T>> for Slab<T> {
    fn index_mut(&mut self, key: Key<T>) -> &mut T {
        Arc::make_mut(self.cell(key).as_mut().expect("a key outlived its row"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clone_does_not_see_later_writes() {
        let mut table = Slab::default();
        let keys: Vec<_> = (0..200).map(|number| table.insert(|_| number)).collect();
        let before = table.clone();
        table[keys[70]] = -1;
        table.remove(keys[3]);
        assert_eq!(table.insert(|_| -2), keys[3]);
        assert!(table.written_since(&before).eq([keys[3], keys[70]]));
        assert!(before.iter().map(|(_, row)| *row).eq(0..200));
        assert_eq!((table[keys[70]], table[keys[3]], table.len()), (-1, -2, 200));
    }
}
