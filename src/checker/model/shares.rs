//! Computes the shares by bisection, which is not the planner's method.

use super::quantities::{ShortVec, Threshold, add, zeros};
use super::{Entity, Id, Model, Node, ROOT};
use crate::cluster::{Bound, Bounds, MEMORY, Policy, Role};

/// What one child may get of one resource.
struct Child {
    weight: f64,
    min: f64,
    max: f64,
}

impl Model<'_> {
    /// Works out all that stays fixed from the end of Expire to the end of the cycle.
    pub fn compute_shares(&mut self) {
        self.capacity = zeros(self.resources.len());
        for node in self.nodes.iter().filter(|node| node.live) {
            add(&mut self.capacity, &node.capacity, 1);
            if !node.unschedulable && !self.shapes.contains(&node.capacity) {
                self.shapes.insert(node.capacity.clone());
            }
        }
        self.slots = (self.live_nodes().count() as i64 * 10_000).min(5_000_000);
        for lead in self.requests.iter().filter(|request| request.role == Role::Lead) {
            let could_fit = !self.entities[lead.app].held && self.could_hold_gang(lead);
            self.entities[lead.app].gang.iter_mut().for_each(|gang| gang.could_fit = could_fit);
        }
        let resources = 0..self.resources.len();
        for (id, share) in self.shares_among(&self.active()).into_iter().enumerate() {
            let all_count = self.all_resources_count(id);
            let counts = |resource: usize| all_count || self.resources[resource] == MEMORY;
            let fair =
                resources.clone().map(|resource| counts(resource).then_some(share[resource]));
            self.entities[id].fair = Threshold(fair.collect());
            if self.entities[id].app.is_none() {
                let target = |resource| {
                    let named = self.names_a_min(id, resource) && counts(resource);
                    named.then(|| self.as_child(id, resource).min.min(share[resource]))
                };
                let max = resources
                    .clone()
                    .map(|resource| self.as_child(id, resource).max as i64)
                    .collect();
                self.entities[id].min_target = Threshold(resources.clone().map(target).collect());
                self.entities[id].max = Some(max);
            }
            self.entities[id].share = share;
        }
    }

    /// For each entity, whether it has a waiting unit under it.
    pub fn waiting(&self) -> Vec<bool> {
        let waiting = self.requests.iter().filter(|request| self.is_waiting(request));
        self.on_paths_of(waiting.map(|request| request.app))
    }

    pub fn active(&self) -> Vec<bool> {
        let waiting = self.requests.iter().filter(|request| self.is_waiting(request));
        let containers = self.nodes.iter().flat_map(|node| &node.containers);
        let apps = containers.filter_map(|container| container.app);
        let apps = apps.chain(waiting.map(|request| request.app));
        self.on_paths_of(apps.filter(|&app| !self.entities[app].finished))
    }

    pub fn on_paths_of(&self, apps: impl Iterator<Item = Id>) -> Vec<bool> {
        let mut marked = vec![false; self.entities.len()];
        for app in apps {
            self.entities[app].path.iter().for_each(|&entity| marked[entity] = true);
        }
        marked
    }

    pub fn steady_shares(&self) -> &[ShortVec<f64>] {
        self.steady.get_or_init(|| {
            let is_queue = |entity: &Entity| entity.app.is_none() && !entity.finished;
            self.shares_among(&self.entities.iter().map(is_queue).collect::<Vec<_>>())
        })
    }

    /// Each entity's share of every resource, when only those `included` get one.
    pub fn shares_among(&self, included: &[bool]) -> Vec<ShortVec<f64>> {
        let mut shares = Vec::new();
        shares.resize_with(self.entities.len(), || ShortVec::from_elem(0.0, self.resources.len()));
        for (resource, share) in shares[ROOT].iter_mut().enumerate() {
            let usable = |node: &Node| {
                if node.unschedulable {
                    node.capacity[resource].min(node.load.usage[resource])
                } else {
                    node.capacity[resource]
                }
            };
            let total = self.live_nodes().map(usable).sum::<i64>() as f64;
            *share = self.as_child(ROOT, resource).max.min(total);
        }
        for (id, parent) in self.entities.iter().enumerate().filter(|(_, it)| it.app.is_none()) {
            let mut children: Vec<_> =
                parent.children.iter().copied().filter(|&child| included[child]).collect();
            let highest = children.iter().map(|&child| self.entities[child].priority).max();
            children.retain(|&child| Some(self.entities[child].priority) == highest);
            let Some(&first) = children.first() else { continue };
            if parent.settings.policy == Policy::Fifo {
                shares[first] = shares[id].clone();
                continue;
            }
            for (resource, total) in
                shares[id].clone().into_iter().enumerate().filter(|it| it.1 > 0.0)
            {
                let bounds: Vec<_> =
                    children.iter().map(|&child| self.as_child(child, resource)).collect();
                for (&child, share) in children.iter().zip(water_fill(total, &bounds)) {
                    let each = share / self.entities[child].multiplicity as f64;
                    shares[child][resource] = self.snap_to_whole(each, resource);
                }
            }
        }
        shares
    }

    /// A share that misses a whole number only by rounding is that number.
    pub fn snap_to_whole(&self, share: f64, resource: usize) -> f64 {
        let noise = 1e-9 + 1e-14 * self.capacity[resource] as f64;
        // No share is negative, and this is much quicker than `round`.
        let whole = (share + 0.5) as i64 as f64;
        if (share - whole).abs() <= noise { whole } else { share }
    }

    /// Whether every resource counts for the entity. Under a `fair` parent, only memory does.
    fn all_resources_count(&self, entity: Id) -> bool {
        let parent = self.entities[entity].path.iter().rev().nth(1);
        parent.is_none_or(|&parent| self.entities[parent].settings.policy != Policy::Fair)
    }

    /// A queue's `min` and `max` of one resource, as written.
    fn written_bounds(&self, entity: Id, resource: usize) -> (Option<Bound>, Option<Bound>) {
        let of =
            |bounds: &Option<Bounds>| bounds.as_ref()?.0.get(self.resources[resource]).copied();
        let queue = self.entities[entity].written.as_ref();
        queue.map_or((None, None), |queue| (of(&queue.min), of(&queue.max)))
    }

    fn names_a_min(&self, queue: Id, resource: usize) -> bool {
        match self.written_bounds(queue, resource).0 {
            Some(Bound::Amount(amount)) => amount > 0,
            Some(Bound::Percent(percent)) => percent > 0.0,
            None => false,
        }
    }

    fn as_child(&self, entity: Id, resource: usize) -> Child {
        let amount = |bound| match bound {
            Bound::Amount(amount) => amount as f64,
            Bound::Percent(percent) => {
                self.snap_to_whole(percent / 100.0 * self.capacity[resource] as f64, resource)
            }
        };
        let (min, max) = self.written_bounds(entity, resource);
        let max = max.map_or(f64::INFINITY, amount);
        let weight = self.entities[entity].weight * self.entities[entity].multiplicity as f64;
        Child { weight, min: min.map_or(0.0, amount).min(max), max }
    }
}

/// Gives each child `clamp(weight * rate, min, max)` at the largest rate that `total` allows.
fn water_fill(total: f64, bounds: &[Child]) -> Vec<f64> {
    let at = |rate: f64| {
        bounds.iter().map(move |child| (child.weight * rate).clamp(child.min, child.max))
    };
    let mins: f64 = at(0.0).sum();
    if mins > total {
        return at(0.0).map(|min| min / mins * total).collect();
    }
    let weights: f64 = bounds.iter().map(|child| child.weight).sum();
    if weights > 0.0 && bounds.iter().all(|child| child.min == 0.0 && child.max >= total) {
        return at(total / weights).collect();
    }
    // Positive floats are ordered as their bits are, so this ends on two neighbouring floats.
    let mut allowed = 0_u64;
    let mut too_much = 1e100_f64.to_bits();
    while too_much - allowed > 1 {
        let rate = allowed.midpoint(too_much);
        if at(f64::from_bits(rate)).sum::<f64>() <= total {
            allowed = rate;
        } else {
            too_much = rate;
        }
    }
    at(f64::from_bits(allowed)).collect()
}
