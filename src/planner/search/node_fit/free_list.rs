//! Nodes with the same kinds of resource, from the least free to the most.

use smallvec::SmallVec;

use super::{Fit, fraction, special_kinds};
use crate::cluster::{Cluster, NodeKey, Seq, Size};
use crate::planner::policy::room::UsageBasis;

/// A block that grows to this many nodes is split.
const BLOCK: usize = 48;

/// An amount of each resource of the cluster.
type Free = SmallVec<[u64; 4]>;

/// What a node has free. The order is that of `Fit` for any ask, but for rounding.
#[derive(Clone, PartialEq, PartialOrd)]
pub struct Room {
    special: f64,
    all: f64,
    free: Free,
    joined: Seq,
    node: NodeKey,
}

impl Room {
    pub fn new(cluster: &Cluster, key: NodeKey, basis: UsageBasis) -> Self {
        let node = &cluster.nodes[key];
        let kinds = cluster.dimensions.all().into_iter();
        let free: Free = kinds.map(|kind| basis.free(node, kind)).collect();
        Self {
            special: fraction(cluster, special_kinds(node), |kind| free[kind]),
            all: fraction(cluster, node.capacity.kinds, |kind| free[kind]),
            free,
            joined: node.seq,
            node: key,
        }
    }

    fn amounts(&self) -> (f64, f64, &[u64]) {
        (self.special, self.all, &self.free)
    }
}

/// Some neighbours in the list. An ask for more than any of them has skips them all.
struct Block {
    rooms: Vec<Room>,
    most: Free,
}

impl Block {
    fn new(rooms: Vec<Room>) -> Self {
        let mut block = Self { most: rooms[0].free.clone(), rooms };
        block.recount();
        block
    }

    fn recount(&mut self) {
        for (kind, most) in self.most.iter_mut().enumerate() {
            *most = self.rooms.iter().map(|room| room.free[kind]).max().unwrap_or(0);
        }
    }

    fn last(&self) -> &Room {
        self.rooms.last().expect("an empty block is removed")
    }
}

#[derive(Default)]
pub struct FreeList {
    blocks: Vec<Block>,
}

impl FreeList {
    pub fn insert(&mut self, room: Room) {
        let Some(last) = self.blocks.len().checked_sub(1) else {
            return self.blocks.push(Block::new(vec![room]));
        };
        let at = self.blocks[..last].partition_point(|block| *block.last() < room);
        let block = &mut self.blocks[at];
        block.most.iter_mut().zip(&room.free).for_each(|(most, &free)| *most = free.max(*most));
        block.rooms.insert(block.rooms.partition_point(|other| *other < room), room);
        if block.rooms.len() == BLOCK {
            let later = Block::new(block.rooms.split_off(BLOCK / 2));
            block.recount();
            self.blocks.insert(at + 1, later);
        }
    }

    pub fn remove(&mut self, room: &Room) {
        let at = self.blocks.partition_point(|block| block.last() < room);
        let block = &mut self.blocks[at];
        block.rooms.remove(block.rooms.partition_point(|other| other < room));
        block.recount();
        if block.rooms.is_empty() {
            self.blocks.remove(at);
        }
    }

    /// The least `fit` of any node. That is nearly always the first to have one, but `Fit` rounds
    /// what is left after the ask, so those with very nearly the same room are compared too.
    pub fn best(
        &self,
        ask: &Size,
        fit: &mut impl FnMut(NodeKey) -> Option<Fit>,
        steps: &mut u64,
    ) -> Option<Fit> {
        let mut first_fit = |is_before: &dyn Fn(&Room) -> bool, is_near: &dyn Fn(&Room) -> bool| {
            let mut rooms = self.with_room(ask, is_before, is_near, steps);
            rooms.find_map(|room| Some((room, fit(room.node)?)))
        };
        let near = |fraction: f64| fraction * (1.0 + 1e-9);
        let mut next = first_fit(&|_| false, &|_| true);
        let (first, mut best) = next?;
        // Each round takes the nodes with one amount of special resources.
        while let Some((least, _)) = next {
            let is_near = |it: &Room| (it.special, it.all) <= (least.special, near(least.all));
            while let Some((room, fit)) = next {
                best = best.min(fit);
                next = first_fit(&|it| it.amounts() <= room.amounts(), &is_near);
            }
            if self.blocks.last().is_some_and(|block| block.last().special == least.special) {
                break;
            }
            let is_near = |it: &Room| it.special <= near(first.special);
            next = first_fit(&|it| it.special <= least.special, &is_near);
        }
        Some(best)
    }

    /// The nodes with room for an ask, after those that are before and as long as they are near.
    fn with_room<'a>(
        &'a self,
        ask: &Size,
        is_before: &dyn Fn(&Room) -> bool,
        is_near: &dyn Fn(&Room) -> bool,
        steps: &mut u64,
    ) -> impl Iterator<Item = &'a Room> {
        let holds = |free: &Free| ask.kinds.all(|kind| ask[kind] <= free[kind]);
        let start = self.blocks.partition_point(|block| is_before(block.last()));
        *steps += 2 + self.blocks.len() as u64 / 32;
        let blocks = self.blocks[start..].iter().filter(move |block| holds(&block.most));
        let blocks = blocks.inspect(|_| *steps += 2);
        let rooms = blocks.flat_map(move |it| &it.rooms[it.rooms.partition_point(is_before)..]);
        rooms.take_while(|room| is_near(room)).filter(move |room| holds(&room.free))
    }
}
