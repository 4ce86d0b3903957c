//! Rule 4: what counts as one victim, and whether a set of them is just enough.

use std::collections::{BTreeMap, BTreeSet};

use super::quantities::{Quantities, add, zeros};
use super::{Container, Hold, Id, Model};

/// This stands for no limit, and leaves room for any sum to be added to it.
const PLENTY: i64 = i64::MAX / 4;

/// One container, or all of a gang.
#[derive(Clone)]
pub struct Victim<'c> {
    pub app: Id,
    pub size: Quantities,
    pub containers: Vec<&'c Container<'c>>,
}

/// What would be left under each limit that binds a claim, with its units added to what is settled.
#[derive(Clone)]
pub struct Headroom<'m> {
    model: &'m Model<'m>,
    nodes: BTreeMap<Id, Quantities>,
    /// The claimant's queues, from `root` down.
    queues: Vec<(Id, Quantities)>,
}

/// How much of one resource a claim still lacks under one limit.
pub struct Shortfall {
    pub limit: Limit,
    pub resource: usize,
    pub amount: i64,
}

#[derive(Clone, Copy)]
pub enum Limit {
    /// The capacity of this node.
    Capacity(Id),
    /// The `max` of this queue.
    Max(Id),
}

impl Model<'_> {
    /// How much taking a victim frees of what is lacking.
    pub fn relief(&self, victim: &Victim, &Shortfall { limit, resource, .. }: &Shortfall) -> i64 {
        match limit {
            Limit::Capacity(node) => {
                let there = victim.containers.iter().filter(|it| it.node == node);
                there.map(|it| it.size[resource]).sum()
            }
            Limit::Max(queue) if self.entities[victim.app].path.contains(&queue) => {
                victim.size[resource]
            }
            Limit::Max(_) => 0,
        }
    }

    /// The containers of a gang are one victim if a member is among them. One of no app is left out.
    pub fn as_victims<'c>(&self, containers: &[&'c Container<'c>]) -> Vec<Victim<'c>> {
        let members = containers.iter().filter(|container| container.is_member);
        let taken_whole: BTreeSet<_> = members.filter_map(|member| member.app).collect();
        let mut victims = Vec::new();
        let mut positions = BTreeMap::new();
        for &container in containers {
            let Some(app) = container.app else { continue };
            let position = match container.gang_app().filter(|app| taken_whole.contains(app)) {
                Some(app) => *positions.entry(app).or_insert(victims.len()),
                None => victims.len(),
            };
            if position == victims.len() {
                let size = zeros(self.resources.len());
                victims.push(Victim { app, size, containers: Vec::new() });
            }
            add(&mut victims[position].size, &container.size, 1);
            victims[position].containers.push(container);
        }
        victims
    }

    /// The sum of the asks on each node.
    pub fn rooms(&self, holds: &[Hold]) -> BTreeMap<Id, Quantities> {
        let mut rooms = BTreeMap::new();
        for hold in holds {
            let room = rooms.entry(hold.node).or_insert_with(|| zeros(self.resources.len()));
            add(room, &self.requests[hold.request].unit, 1);
        }
        rooms
    }

    /// The headroom of units of one app once `victims` are gone.
    pub fn headroom(&self, holds: &[Hold], victims: &[&Victim]) -> Headroom<'_> {
        let left = |limit: &[i64], settled: &[i64], ask: &[i64]| -> Quantities {
            let of = |resource: usize| match ask[resource] {
                0 => PLENTY,
                ask => (limit[resource] - settled[resource] - ask).min(PLENTY),
            };
            (0..ask.len()).map(of).collect()
        };
        let mut nodes = self.rooms(holds);
        let mut sum = zeros(self.resources.len());
        for (&node, room) in &mut nodes {
            add(&mut sum, room, 1);
            *room = left(&self.nodes[node].capacity, &self.nodes[node].load.settled, room);
        }
        let path = &self.entities[self.requests[holds[0].request].app].path;
        let under_max = |&id: &Id| {
            let queue = &self.entities[id];
            Some((id, left(queue.max.as_ref()?, &queue.load.settled, &sum)))
        };
        let queues = path.iter().filter_map(under_max).collect();
        let mut headroom = Headroom { model: self, nodes, queues };
        victims.iter().for_each(|victim| headroom.take(victim));
        headroom
    }
}

impl Headroom<'_> {
    pub fn is_enough(&self) -> bool {
        let under_max = self.queues.iter().map(|(_, left)| left);
        self.nodes.values().chain(under_max).flatten().all(|&left| left >= 0)
    }

    pub fn shortfalls(&self) -> Vec<Shortfall> {
        let nodes = self.nodes.iter().map(|(&node, left)| (Limit::Capacity(node), left));
        let queues = self.queues.iter().map(|(queue, left)| (Limit::Max(*queue), left));
        let lacking = nodes.chain(queues).flat_map(|(limit, left)| {
            let amounts = left.iter().enumerate().filter(|&(_, &left)| left < 0);
            amounts.map(move |(resource, left)| Shortfall { limit, resource, amount: -left })
        });
        lacking.collect()
    }

    pub fn take(&mut self, victim: &Victim) {
        self.shift(victim, 1);
    }

    pub fn spare(&mut self, victim: &Victim) {
        self.shift(victim, -1);
    }

    fn shift(&mut self, victim: &Victim, times: i64) {
        for container in &victim.containers {
            if let Some(left) = self.nodes.get_mut(&container.node) {
                add(left, &container.size, times);
            }
        }
        let path = &self.model.entities[victim.app].path;
        for (_, left) in self.queues.iter_mut().filter(|(queue, _)| path.contains(queue)) {
            add(left, &victim.size, times);
        }
    }

    /// Whether a victim that is not taken holds something that is still lacking.
    pub fn lacks_some_of(&self, victim: &Victim) -> bool {
        let lacks = |left: &[i64], size: &[i64]| {
            left.iter().zip(size).any(|(&left, &held)| left < 0 && held > 0)
        };
        let frees_node =
            |it: &&Container| self.nodes.get(&it.node).is_some_and(|left| lacks(left, &it.size));
        let path = &self.model.entities[victim.app].path;
        victim.containers.iter().any(frees_node)
            || self.queues.iter().any(|(id, left)| path.contains(id) && lacks(left, &victim.size))
    }

    /// Finds one of the victims that were taken without which the others would still be enough.
    pub fn needless<'v, 'c>(&mut self, victims: &[&'v Victim<'c>]) -> Option<&'v Victim<'c>> {
        victims.iter().copied().find(|victim| {
            self.spare(victim);
            let is_needed = self.lacks_some_of(victim);
            self.take(victim);
            !is_needed
        })
    }
}
