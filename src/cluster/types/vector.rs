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
    /// Every resource but memory and vcores. Only some nodes have these.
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
    fn from_iter<I: IntoIterator<Item = usize>>(mask: I) -> Self {
        Self(mask.into_iter().fold(0, |bits, resource| bits | 1 << resource))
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
        let resource = (self.0 != 0).then_some(self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(resource)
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

/// Whole amounts, indexed by the positions in [`Dimensions`].
pub type Amounts = Vector<u64>;
/// Fractional amounts, indexed by the positions in [`Dimensions`].
pub type Share = Vector<f64>;

impl<T: Copy + Default> Vector<T> {
    /// Builds a vector that is zero outside `mask`.
    pub fn over(mask: ResourceMask, mut amount: impl FnMut(usize) -> T) -> Self {
        let mut vector = Self([T::default(); RESOURCE_NAMES]);
        for resource in mask {
            vector[resource] = amount(resource);
        }
        vector
    }
}

impl<T> Index<usize> for Vector<T> {
    type Output = T;

    fn index(&self, resource: usize) -> &T {
        &self.0[resource]
    }
}

impl<T> IndexMut<usize> for Vector<T> {
    fn index_mut(&mut self, resource: usize) -> &mut T {
        &mut self.0[resource]
    }
}

impl Amounts {
    pub fn plus(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|resource| self[resource] + other[resource]))
    }

    pub fn positive(&self) -> ResourceMask {
        (0..RESOURCE_NAMES).filter(|&resource| self[resource] > 0).collect()
    }

    /// Adds a size, or else takes it away.
    pub fn shift(&mut self, size: &Size, adds: bool) {
        if adds { *self += size } else { *self -= size }
    }
}

impl AddAssign<&Size> for Amounts {
    fn add_assign(&mut self, size: &Size) {
        for resource in size.kinds {
            self[resource] += size[resource];
        }
    }
}

impl SubAssign<&Size> for Amounts {
    /// Each resource saturates at zero separately (YARN-3275).
    fn sub_assign(&mut self, size: &Size) {
        for resource in size.kinds {
            self[resource] = self[resource].saturating_sub(size[resource]);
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

/// The size of a node, a request's unit or a container, both by name and by position.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size {
    pub named: Resources,
    /// The resources with a positive amount, among those that the cluster knows.
    pub kinds: ResourceMask,
    pub amounts: Amounts,
}

impl Size {
    /// Returns false if the size names a resource that no node has reported.
    pub fn is_known(&self) -> bool {
        self.kinds.into_iter().count() == self.named.iter().count()
    }

    pub fn fits_in(&self, capacity: &Size) -> bool {
        self.kinds.all(|resource| self[resource] <= capacity[resource])
    }

    /// How many times it fits in `room`.
    pub fn times_in(&self, room: &Amounts) -> u64 {
        self.kinds.into_iter().map(|resource| room[resource] / self[resource]).min().unwrap_or(0)
    }

    /// The dominant share, as in DRF: the largest fraction that this takes of any cluster resource.
    pub fn dominant_fraction(&self, cluster: &Amounts) -> f64 {
        let present = self.kinds.into_iter().filter(|&resource| cluster[resource] > 0);
        present.map(|resource| self[resource] as f64 / cluster[resource] as f64).fold(0.0, f64::max)
    }
}

impl Index<usize> for Size {
    type Output = u64;

    fn index(&self, resource: usize) -> &u64 {
        &self.amounts[resource]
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

    pub fn name(&self, resource: usize) -> &Name {
        &self.0[resource]
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|known| **known == *name)
    }

    pub(in crate::cluster) fn names_not_in(&self, other: &Self) -> impl Iterator<Item = &Name> {
        self.0.iter().filter(|name| !other.0.contains(name))
    }

    /// Gives `name` a new position or, when all are taken, one that is not `in_use`.
    pub(in crate::cluster) fn add(&mut self, name: &Name, in_use: ResourceMask) -> Option<usize> {
        if self.0.len() < RESOURCE_NAMES {
            self.0.push(name.clone());
            return Some(self.0.len() - 1);
        }
        let resource = ResourceMask::SPECIAL.without(in_use).into_iter().next()?;
        self.0[resource] = name.clone();
        Some(resource)
    }

    pub fn size(&self, resources: &Resources) -> Size {
        let mut amounts = Amounts::default();
        for (name, amount) in resources.iter() {
            if let Some(resource) = self.position(name) {
                amounts[resource] = amount;
            }
        }
        Size { named: resources.clone(), kinds: amounts.positive(), amounts }
    }

    pub fn size_of(&self, amounts: &Amounts) -> Size {
        self.size(&self.totals(amounts, amounts.positive()).into_iter().collect())
    }

    pub fn totals(&self, amounts: &Amounts, mask: ResourceMask) -> Totals {
        mask.into_iter().map(|resource| (self.0[resource].clone(), amounts[resource])).collect()
    }

    pub fn portion(&self, share: &Share, mask: ResourceMask) -> Portion {
        mask.into_iter().map(|resource| (self.0[resource].clone(), share[resource])).collect()
    }
}
