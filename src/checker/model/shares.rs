//! Shares, found by bisection.

use super::amounts::{Few, Line, add, zeros};
use super::{Id, Node, ROOT, World};
use crate::cluster::{Bound, Bounds, MEMORY, Policy};

/// What one child may get of one resource.
struct Part {
    weight: f64,
    min: f64,
    max: f64,
}

impl World<'_> {
    /// Works out all that stays fixed from the end of Expire to the end of the cycle.
    pub fn divide(&mut self) {
        self.capacity = zeros(self.kinds.len());
        for node in self.nodes.iter().filter(|node| node.live) {
            add(&mut self.capacity, &node.capacity, 1);
            if !node.unschedulable && !self.shapes.contains(&node.capacity) {
                self.shapes.insert(node.capacity.clone());
            }
        }
        let kinds = 0..self.kinds.len();
        for (id, share) in self.shares_among(&self.active()).into_iter().enumerate() {
            let all_count = self.all_count_for(id);
            let counts = |kind: usize| all_count || self.kinds[kind] == MEMORY;
            let fair = kinds.clone().map(|kind| counts(kind).then_some(share[kind]));
            self.entities[id].fair = Line(fair.collect());
            if self.entities[id].app.is_none() {
                let target = |kind| {
                    let named = self.names_a_min(id, kind) && counts(kind);
                    named.then(|| self.part(id, kind).min.min(share[kind]))
                };
                let max = kinds.clone().map(|kind| self.part(id, kind).max as i64).collect();
                self.entities[id].min_target = Line(kinds.clone().map(target).collect());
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

    /// Each entity's share of every resource, when only those `included` get one.
    pub fn shares_among(&self, included: &[bool]) -> Vec<Few<f64>> {
        let mut shares = Vec::new();
        shares.resize_with(self.entities.len(), || Few::from_elem(0.0, self.kinds.len()));
        for (kind, share) in shares[ROOT].iter_mut().enumerate() {
            let usable = |node: &Node| match node.unschedulable {
                true => node.capacity[kind].min(node.load.usage[kind]),
                false => node.capacity[kind],
            };
            *share =
                self.part(ROOT, kind).max.min(self.live_nodes().map(usable).sum::<i64>() as f64);
        }
        for (id, parent) in self.entities.iter().enumerate().filter(|(_, it)| it.app.is_none()) {
            let children: Vec<_> =
                parent.children.iter().copied().filter(|&child| included[child]).collect();
            let Some(&first) = children.first() else { continue };
            if parent.settings.policy == Policy::Fifo {
                shares[first] = shares[id].clone();
                continue;
            }
            for (kind, total) in shares[id].clone().into_iter().enumerate().filter(|it| it.1 > 0.0)
            {
                let parts: Vec<_> = children.iter().map(|&child| self.part(child, kind)).collect();
                for (&child, share) in children.iter().zip(split(total, &parts)) {
                    shares[child][kind] =
                        self.denoised(share / self.entities[child].copies as f64, kind);
                }
            }
        }
        shares
    }

    /// A share that misses a whole number only by rounding is that number.
    pub fn denoised(&self, share: f64, kind: usize) -> f64 {
        let noise = 1e-9 + 1e-14 * self.capacity[kind] as f64;
        // No share is negative, and this is much quicker than `round`.
        let whole = (share + 0.5) as i64 as f64;
        if (share - whole).abs() <= noise { whole } else { share }
    }

    /// Otherwise memory alone counts.
    fn all_count_for(&self, entity: Id) -> bool {
        let parent = self.entities[entity].path.iter().rev().nth(1);
        parent.is_none_or(|&parent| self.entities[parent].settings.policy != Policy::Fair)
    }

    /// A queue's `min` and `max` of one resource, as written.
    fn written(&self, entity: Id, kind: usize) -> (Option<Bound>, Option<Bound>) {
        let of = |bounds: &Option<Bounds>| bounds.as_ref()?.0.get(self.kinds[kind]).copied();
        let queue = self.entities[entity].written.as_ref();
        queue.map_or((None, None), |queue| (of(&queue.min), of(&queue.max)))
    }

    fn names_a_min(&self, queue: Id, kind: usize) -> bool {
        match self.written(queue, kind).0 {
            Some(Bound::Amount(amount)) => amount > 0,
            Some(Bound::Percent(percent)) => percent > 0.0,
            None => false,
        }
    }

    fn part(&self, entity: Id, kind: usize) -> Part {
        let amount = |bound| match bound {
            Bound::Amount(amount) => amount as f64,
            Bound::Percent(percent) => {
                self.denoised(percent / 100.0 * self.capacity[kind] as f64, kind)
            }
        };
        let (min, max) = self.written(entity, kind);
        let max = max.map_or(f64::INFINITY, amount);
        let weight = self.entities[entity].weight * self.entities[entity].copies as f64;
        Part { weight, min: min.map_or(0.0, amount).min(max), max }
    }
}

/// Gives each part `clamp(weight * rate, min, max)` at the largest rate that `total` allows.
fn split(total: f64, parts: &[Part]) -> Vec<f64> {
    let at =
        |rate: f64| parts.iter().map(move |part| (part.weight * rate).clamp(part.min, part.max));
    let mins: f64 = at(0.0).sum();
    if mins > total {
        return at(0.0).map(|min| min / mins * total).collect();
    }
    let weights: f64 = parts.iter().map(|part| part.weight).sum();
    if weights > 0.0 && parts.iter().all(|part| part.min == 0.0 && part.max >= total) {
        return at(total / weights).collect();
    }
    // Positive floats are ordered as their bits are, so this ends on two neighbouring floats.
    let (mut allowed, mut too_much) = (0_u64, 1e100_f64.to_bits());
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
