//! A crit-bit tree of requests, in which every subtree carries the summary of its members.
//!
//! A branch parts its members at the first bit in which their keys differ. So the tree needs no
//! balancing, and has the same shape in whatever order its members came.

use std::ops::Range;

use super::group::Group;
use super::key::{Bit, Key, Likeness, Position};
use crate::cluster::{RequestKey, WaitReason};

#[derive(Default)]
pub struct Tree(Option<Subtree>);

pub struct Subtree {
    pub group: Group,
    body: Body,
}

enum Body {
    Leaf(Key),
    Branch { bit: Bit, halves: Box<[Subtree; 2]>, is_summed_up: bool },
}

impl Tree {
    /// The groups are right only if [`Self::sum_up`] was called after the last change.
    pub fn root(&self) -> Option<&Subtree> {
        self.0.as_ref()
    }

    pub fn insert(&mut self, key: Key, group: Group) {
        self.0 = Some(match self.0.take() {
            Some(mut root) => {
                root.insert(root.nearest(&key).first_difference(&key), key, group);
                root
            }
            None => Subtree { group, body: Body::Leaf(key) },
        });
    }

    /// Removes a member, and tells whether it was logged as blocked.
    pub fn remove(&mut self, key: &Key) -> bool {
        let removed = self.0.as_mut().and_then(|root| root.remove(key)).or_else(|| self.0.take());
        removed.expect("the request was filed").group.blocked_as.most.is_some()
    }

    pub fn sum_up(&mut self) {
        self.0.iter_mut().for_each(Subtree::sum_up);
    }
}

impl Subtree {
    /// A single request has none.
    pub fn halves(&self) -> Option<&[Self; 2]> {
        match &self.body {
            Body::Leaf(_) => None,
            Body::Branch { halves, .. } => Some(halves),
        }
    }

    pub fn likeness(&self) -> Likeness {
        match &self.body {
            Body::Leaf(_) => Likeness::Class,
            Body::Branch { bit, .. } => bit.likeness,
        }
    }

    /// The first member in line at `from` or later, outside the subtrees that `is_done`. Only one
    /// that begins before `from` can be done.
    pub fn first_from(
        &self,
        from: Position,
        is_done: &impl Fn(&Group) -> bool,
    ) -> Option<(Position, RequestKey)> {
        match self.halves() {
            _ if self.group.first() >= from => Some(self.group.line.least),
            Some(halves) if self.group.last() >= from && !is_done(&self.group) => {
                halves.iter().filter_map(|half| half.first_from(from, is_done)).min()
            }
            _ => None,
        }
    }

    /// Visits the members at some `positions` that are not logged as blocked for `reason`.
    pub fn for_each_not_blocked_as(
        &self,
        reason: Option<WaitReason>,
        positions: &Range<Position>,
        visit: &mut impl FnMut((Position, RequestKey)),
    ) {
        let Group { blocked_as, line, .. } = self.group;
        let is_in_range =
            self.group.first() < positions.end && self.group.last() >= positions.start;
        if !is_in_range || (blocked_as.least, blocked_as.most) == (reason, reason) {
            return;
        }
        match self.halves() {
            Some(halves) => {
                halves.iter().for_each(|it| it.for_each_not_blocked_as(reason, positions, visit))
            }
            None => visit(line.least),
        }
    }

    /// A key that shares as many leading bits with `key` as any does.
    fn nearest(&self, key: &Key) -> &Key {
        match &self.body {
            Body::Leaf(own) => own,
            Body::Branch { bit, halves, .. } => halves[usize::from(key.has(*bit))].nearest(key),
        }
    }

    fn insert(&mut self, parting: Bit, key: Key, group: Group) {
        if let Body::Branch { bit, halves, is_summed_up } = &mut self.body
            && *bit < parting
        {
            *is_summed_up = false;
            return halves[usize::from(key.has(*bit))].insert(parting, key, group);
        }
        let other = usize::from(!key.has(parting));
        let leaf = Self { group: group.clone(), body: Body::Leaf(key.clone()) };
        let old = std::mem::replace(self, leaf);
        let mut halves = Box::new([old, Self { group, body: Body::Leaf(key) }]);
        halves.swap(0, other);
        self.body = Body::Branch { bit: parting, halves, is_summed_up: false };
    }

    /// Takes out the leaf of `key`, unless this is that leaf.
    fn remove(&mut self, key: &Key) -> Option<Self> {
        let Body::Branch { bit, halves, is_summed_up } = &mut self.body else { return None };
        *is_summed_up = false;
        let side = usize::from(key.has(*bit));
        if let Some(removed) = halves[side].remove(key) {
            return Some(removed);
        }
        halves.swap(0, side);
        let Body::Branch { halves, .. } =
            std::mem::replace(&mut self.body, Body::Leaf(key.clone()))
        else {
            unreachable!("this is a branch")
        };
        let [removed, kept] = *halves;
        *self = kept;
        Some(removed)
    }

    fn sum_up(&mut self) {
        if let Body::Branch { bit, halves, is_summed_up: is_summed_up @ false } = &mut self.body {
            halves.iter_mut().for_each(Self::sum_up);
            self.group = halves[0].group.with(&halves[1].group, bit.likeness == Likeness::Class);
            *is_summed_up = true;
        }
    }
}
