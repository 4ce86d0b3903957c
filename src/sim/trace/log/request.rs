//! Gathers what a log says of one request: how many units it wanted, and when.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::cluster::event::RequestChanged;
use crate::cluster::{RequestSpec, Span, Time};
use crate::sim::UnitGroup;

pub struct Request {
    /// Its count is what it wanted last, and 0 once it is withdrawn.
    spec: RequestSpec,
    /// Each new maximum of the request's count, with the time at which it was reached.
    asked: Vec<(u32, Time)>,
    /// The indexes that each fall of its count gave up, with its time.
    given_up: Vec<(Range<u32>, Time)>,
    /// For each index of the request, the position of that unit in the app's `units`.
    pub units: BTreeMap<u32, usize>,
}

impl Request {
    pub fn new(spec: RequestSpec, now: Time) -> Self {
        Self { asked: vec![(spec.count, now)], spec, given_up: Vec::new(), units: BTreeMap::new() }
    }

    pub fn change(&mut self, change: &RequestChanged, now: Time) {
        (self.spec.priority, self.spec.min_count) = (change.priority, change.min_count);
        self.want(change.count, now);
    }

    pub fn withdraw(&mut self, now: Time) {
        self.want(0, now);
    }

    fn want(&mut self, count: u32, now: Time) {
        if count > self.most_wanted() {
            self.asked.push((count, now));
        } else if count < self.spec.count {
            self.given_up.push((count..self.spec.count, now));
        }
        self.spec.count = count;
    }

    pub fn most_wanted(&self) -> u32 {
        self.asked.last().map_or(0, |&(most, _)| most)
    }

    /// Returns `None` if the unit at `index` was wanted to the last.
    pub fn given_up_at(&self, index: u32) -> Option<Time> {
        let mut falls = self.given_up.iter().filter(|_| index >= self.spec.count);
        falls.rfind(|(indexes, _)| indexes.contains(&index)).map(|&(_, at)| at)
    }

    pub fn is_member(&self, index: u32) -> bool {
        index < self.spec.min_count
    }

    /// A simulated gang cannot change its size, so only a unit that came with it and stayed counts.
    pub fn is_elastic(&self, index: u32) -> bool {
        let (first_count, _) = self.asked[0];
        (1..=index).contains(&self.spec.min_count)
            && index < first_count
            && self.given_up_at(index).is_none()
    }

    /// A group of the one unit at `index`.
    pub fn group(&self, index: u32) -> Option<UnitGroup> {
        let Self { spec, asked, .. } = self;
        let &(_, arrival) = asked.get(asked.partition_point(|&(count, _)| count <= index))?;
        Some(UnitGroup {
            same: spec.locality.same.clone().filter(|_| self.is_member(index)),
            time_limit: spec.time_limit,
            priority: spec.priority,
            master: spec.master,
            labels: spec.locality.labels.clone(),
            ..UnitGroup::new(arrival, Span::ZERO, 1, spec.resources.clone())
        })
    }
}
