//! The limits on running apps, slots, masters and victims.

use super::quantities::{add, zeros};
use super::{Entity, Id, Model, Node, ROOT, Request};
use crate::cluster::{Role, Rules};

impl Model<'_> {
    pub fn may_admit(&self, app: Id) -> bool {
        let is_under = |limit: Option<u32>, counts: &dyn Fn(&Entity) -> bool| {
            let apps = self.entities.iter().filter(|it| it.app.is_some() && counts(it));
            let running = apps.filter(|app| !app.held && !app.finished);
            limit.is_none_or(|limit| {
                running.map(|app| app.multiplicity).sum::<usize>() < limit as usize
            })
        };
        let queue_has_room = |&queue: &Id| {
            let limit = self.entities[queue].written.as_ref().and_then(|it| it.max_running_apps);
            is_under(limit, &|other| other.path.contains(&queue))
        };
        let user_has_room = self.entities[app].user.as_ref().is_none_or(|user| {
            let own = self.config.users.get(&user.name).and_then(|it| it.max_running_apps);
            let limit = own.or(self.config.max_running_apps_per_user);
            is_under(limit, &|other| other.user.as_ref() == Some(user))
        });
        self.entities[app].awaits.is_empty()
            && user_has_room
            && self.entities[app].path.iter().all(queue_has_room)
    }

    pub fn may_warn(&self, victims: u32) -> bool {
        let limit = self.config.preemption.max_victims_per_minute.unwrap_or(u32::MAX);
        victims <= limit.saturating_sub(self.recent_victims)
            || (self.recent_victims == 0 && limit > 0)
    }

    pub fn is_out_of_slots(&self, request: &Request) -> bool {
        if self.lookup.cluster.rules < Rules::Third {
            return false;
        }
        let slots = self.slots;
        // Whether a queue with one more container is within a fraction of what others have left.
        let is_within = |queue: Id, fraction: f64, of: i64| {
            let own = self.entities[queue].slots_taken;
            (own + 1) as f64 <= fraction * (of - (self.slots_taken - own)) as f64 + 1e-6
        };
        let fractions = |queue: Id| {
            let steady = self.steady_shares();
            let shares = steady[queue].iter().zip(&steady[ROOT]);
            shares.filter(|(own, _)| **own > 0.0).map(|(own, all)| own / all)
        };
        let may_grow = |&queue: &Id| {
            is_within(queue, 0.2, slots / 2)
                || fractions(queue).reduce(f64::min).is_some_and(|it| is_within(queue, it, slots))
        };
        let path = &self.entities[request.app].path;
        let (queues, leaf) = (&path[..path.len() - 1], path[path.len() - 2]);
        !queues.iter().all(may_grow) && !fractions(leaf).any(|it| is_within(leaf, it / 10.0, slots))
    }

    /// The last 1,000 of a node's 10,000 slots are for asks of at least a thousandth of it.
    pub fn slots_left(&self, request: &Request, node: &Node) -> i64 {
        let mut amounts = request.unit.iter().zip(&node.capacity);
        let is_sizable = amounts.any(|(&ask, &all)| ask > 0 && ask * 1_000 >= all);
        let slots =
            if is_sizable || self.lookup.cluster.rules < Rules::Third { 10_000 } else { 9_000 };
        slots - node.containers.len() as i64 - node.held_slots
    }

    pub fn is_over_master_cap(&self, request: &Request) -> bool {
        let app = &self.entities[request.app];
        let leaf = self.leaf(request.app);
        let fraction = app.settings.max_master_share;
        // A gang that has a master is led by one.
        if !request.spec.master || fraction >= 1.0 {
            return false;
        }
        let mut ask = request.unit.clone();
        if request.role == Role::Lead {
            ask = zeros(self.resources.len());
            for part in self.parts(request.app).map(|id| &self.requests[id]) {
                add(&mut ask, &part.unit, part.pending_members() * i64::from(part.spec.master));
            }
        }
        let in_leaf = |app: Id| self.entities[app].path.contains(&leaf);
        let mut masters = vec![0; self.resources.len()];
        for container in self.nodes.iter().flat_map(|node| &node.containers) {
            let counts = container.master && container.app.is_some_and(in_leaf);
            add(&mut masters, &container.size, counts.into());
        }
        for other in self.requests.iter().filter(|it| it.spec.master && in_leaf(it.app)) {
            add(&mut masters, &other.unit, other.claims);
        }
        let passes = |(resource, _): (usize, f64)| {
            let cap = self.snap_to_whole(fraction * self.entities[leaf].share[resource], resource);
            ask[resource] > 0 && (masters[resource] + ask[resource]) as f64 > cap
        };
        masters.iter().any(|&amount| amount > 0) && app.fair.counted().any(passes)
    }
}
