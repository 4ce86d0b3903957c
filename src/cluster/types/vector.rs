//! Resources by position, as the planner computes with them.

use std::ops::{Add, AddAssign, BitAnd, Index, IndexMut, Sub, SubAssign};

use super::limits::RESOURCE_NAMES;
use super::name::Name;
use super::resources::{MEMORY, Portion, Resources, Totals, VCORES};

/// A set of resources, by position. Iterating yields the positions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceMask(u16);

impl ResourceMask {
    pub const MEMORY: Self = Self(0b1);
    /// All but memory and vcores: what only some nodes have.
    pub const SPECIAL: Self = Self(!0b11);

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn any(self, test: impl FnMut(usize) -> bool) -> bool {
        self.into_iter().any(test)
    }

    pub fn all(self, test: impl FnMut(usize) -> bool) -> bool {
        self.into_iter().all(test)
    }
}

impl BitAnd for ResourceMask {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl FromIterator<usize> for ResourceMask {
    fn from_iter<I: IntoIterator<Item = usize>>(kinds: I) -> Self {
        Self(kinds.into_iter().fold(0, |bits, kind| bits | 1 << kind))
    }
}

impl IntoIterator for ResourceMask {
    type Item = usize;
    type IntoIter = Positions;

    fn into_iter(self) -> Positions {
        Positions(self.0)
    }
}

pub struct Positions(u16);

impl Iterator for Positions {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let kind = (self.0 != 0).then_some(self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(kind)
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct Vector<T>([T; RESOURCE_NAMES]);

pub type Amounts = Vector<u64>;
pub type Share = Vector<f64>;

impl<T: Copy + Default> Vector<T> {
    /// Zero outside `kinds`.
    pub fn over(kinds: ResourceMask, mut amount: impl FnMut(usize) -> T) -> Self {
        let mut vector = Self([T::default(); RESOURCE_NAMES]);
        for kind in kinds {
            vector[kind] = amount(kind);
        }
        vector
    }
}

impl<T> Index<usize> for Vector<T> {
    type Output = T;

    fn index(&self, kind: usize) -> &T {
        &self.0[kind]
    }
}

impl<T> IndexMut<usize> for Vector<T> {
    fn index_mut(&mut self, kind: usize) -> &mut T {
        &mut self.0[kind]
    }
}

impl Amounts {
    pub fn positive(&self) -> ResourceMask {
        (0..RESOURCE_NAMES).filter(|&kind| self[kind] > 0).collect()
    }
}

impl AddAssign<&Size> for Amounts {
    fn add_assign(&mut self, size: &Size) {
        for kind in size.kinds {
            self[kind] += size[kind];
        }
    }
}

impl SubAssign<&Size> for Amounts {
    /// Stops at zero in each resource on its own (YARN-3275).
    fn sub_assign(&mut self, size: &Size) {
        for kind in size.kinds {
            self[kind] = self[kind].saturating_sub(size[kind]);
        }
    }
}

impl Add<&Size> for Amounts {
    type Output = Self;

    fn add(mut self, size: &Size) -> Self {
        self += size;
        self
    }
}

impl Sub<&Size> for Amounts {
    type Output = Self;

    fn sub(mut self, size: &Size) -> Self {
        self -= size;
        self
    }
}

/// The size of a node, an ask or a container, in both spellings.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size {
    pub named: Resources,
    /// The resources of which it has some, among those that the cluster knows.
    pub kinds: ResourceMask,
    pub amounts: Amounts,
}

impl Size {
    /// False if it wants a resource that no node has reported.
    pub fn is_known(&self) -> bool {
        self.kinds.into_iter().count() == self.named.iter().count()
    }

    pub fn fits_in(&self, capacity: &Size) -> bool {
        self.kinds.all(|kind| self[kind] <= capacity[kind])
    }

    /// Its largest fraction of any resource of the cluster.
    pub fn dominant_fraction(&self, cluster: &Amounts) -> f64 {
        let present = self.kinds.into_iter().filter(|&kind| cluster[kind] > 0);
        present.map(|kind| self[kind] as f64 / cluster[kind] as f64).fold(0.0, f64::max)
    }
}

impl Index<usize> for Size {
    type Output = u64;

    fn index(&self, kind: usize) -> &u64 {
        &self.amounts[kind]
    }
}

/// The name of the resource at each position. Only nodes add names, so a typing mistake in a
/// request cannot use up a position.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Dimensions(Vec<Name>);

impl Default for Dimensions {
    fn default() -> Self {
        Self(vec![Name::known(MEMORY), Name::known(VCORES)])
    }
}

impl Dimensions {
    pub fn all(&self) -> ResourceMask {
        (0..self.0.len()).collect()
    }

    pub fn name(&self, kind: usize) -> &Name {
        &self.0[kind]
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|known| **known == *name)
    }

    /// Gives `name` a new position or, when all are taken, one that is not `in_use`.
    pub(in crate::cluster) fn add(&mut self, name: &Name, in_use: ResourceMask) -> Option<usize> {
        if self.0.len() < RESOURCE_NAMES {
            self.0.push(name.clone());
            return Some(self.0.len() - 1);
        }
        let kind = ResourceMask::SPECIAL.without(in_use).into_iter().next()?;
        self.0[kind] = name.clone();
        Some(kind)
    }

    pub fn size(&self, resources: &Resources) -> Size {
        let mut amounts = Amounts::default();
        for (name, amount) in resources.iter() {
            if let Some(kind) = self.position(name) {
                amounts[kind] = amount;
            }
        }
        Size { named: resources.clone(), kinds: amounts.positive(), amounts }
    }

    pub fn totals(&self, amounts: &Amounts, kinds: ResourceMask) -> Totals {
        kinds.into_iter().map(|kind| (self.0[kind].clone(), amounts[kind])).collect()
    }

    pub fn portion(&self, share: &Share, kinds: ResourceMask) -> Portion {
        kinds.into_iter().map(|kind| (self.0[kind].clone(), share[kind])).collect()
    }
}
