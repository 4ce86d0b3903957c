//! Gathers what a log says of one app, and makes a job of it.

use std::collections::BTreeMap;

use crate::cluster::event::RequestChanged;
use crate::cluster::{AppSpec, Name, RequestSpec, Span, Time};
use crate::sim::{TraceJob, UnitGroup};

pub struct App {
    id: Name,
    /// A container may be adopted for an app that never registers.
    pub spec: Option<AppSpec>,
    /// When its last dependency was met. The simulator has none, so nothing arrives before this.
    pub ready_at: Time,
    pub priority_changes: Vec<(Time, i32)>,
    pub requests: BTreeMap<Name, Request>,
    pub units: Vec<Unit>,
    /// The units that were cut short and not requeued, and when.
    pub awaiting_retry: Vec<(usize, Time)>,
    /// How many checkpoints its containers have reported.
    pub checkpoints: i64,
}

pub struct Unit {
    /// A group of this unit alone.
    pub group: UnitGroup,
    /// The work that its attempts have saved.
    pub saved: Span,
    /// Its request, if it is a member of the gang.
    pub member_of: Option<Name>,
}

pub struct Request {
    spec: RequestSpec,
    /// Each new maximum of the request's count, with the time at which it was reached.
    asked: Vec<(u32, Time)>,
    /// For each index of the request, the position of that unit in the app's `units`.
    units: BTreeMap<u32, usize>,
}

impl Request {
    pub fn new(spec: RequestSpec, now: Time) -> Self {
        Self { asked: vec![(spec.count, now)], spec, units: BTreeMap::new() }
    }

    pub fn change(&mut self, change: &RequestChanged, now: Time) {
        (self.spec.priority, self.spec.min_count) = (change.priority, change.min_count);
        if self.asked.last().is_none_or(|&(most, _)| change.count > most) {
            self.asked.push((change.count, now));
        }
    }
}

impl App {
    pub fn new(id: Name) -> Self {
        let (priority_changes, requests, units, awaiting_retry) = Default::default();
        Self {
            id,
            spec: None,
            ready_at: Time::default(),
            priority_changes,
            requests,
            units,
            awaiting_retry,
            checkpoints: 0,
        }
    }

    pub fn unit_of(&mut self, id: &Name, index: u32) -> Option<usize> {
        let Request { spec, asked, units } = self.requests.get(id)?;
        if let Some(&unit) = units.get(&index) {
            return Some(unit);
        }
        let &(_, arrival) = asked.get(asked.partition_point(|&(count, _)| count <= index))?;
        let member_of = (index < spec.min_count).then(|| id.clone());
        let group = UnitGroup {
            same: spec.locality.same.clone().filter(|_| member_of.is_some()),
            time_limit: spec.time_limit,
            priority: spec.priority,
            master: spec.master,
            labels: spec.locality.labels.clone(),
            ..UnitGroup::new(arrival, Span::ZERO, 1, spec.resources.clone())
        };
        let unit = self.add(group, member_of);
        self.requests.get_mut(id)?.units.insert(index, unit);
        Some(unit)
    }

    /// Adds a unit and returns its position. A unit that is asked for after one of its size was cut
    /// short counts as a retry of that one, unless it is a member.
    pub fn add(&mut self, group: UnitGroup, member_of: Option<Name>) -> usize {
        let is_replaced = |&(unit, since): &(usize, Time)| {
            member_of.is_none()
                && since <= group.arrival
                && self.units[unit].group.size == group.size
        };
        if let Some(position) = self.awaiting_retry.iter().position(is_replaced) {
            return self.awaiting_retry.remove(position).0;
        }
        self.units.push(Unit { group, saved: Span::ZERO, member_of });
        self.units.len() - 1
    }

    pub fn into_job(self) -> Option<TraceJob> {
        let mut groups = [self.gang(), self.single_units()].concat();
        groups.iter_mut().for_each(|group| group.arrival = group.arrival.max(self.ready_at));
        let arrival = groups.iter().map(|group| group.arrival).min()?;
        let checkpoint_every = self.mean_checkpoint_interval();
        let AppSpec { queue, user, weight, priority, .. } = self.spec?;
        let (earlier, priority_changes): (Vec<_>, _) =
            self.priority_changes.into_iter().partition(|&(at, _)| at <= arrival);
        let priority = earlier.last().map_or(priority, |&(_, priority)| priority);
        let job = TraceJob::new(self.id, queue, groups);
        Some(TraceJob { user, weight, priority, priority_changes, checkpoint_every, ..job })
    }

    /// A gang may have only a few requests, so the members of each stay one group, which lasts as
    /// long as the longest of them. All arrive when the last was asked for.
    fn gang(&self) -> Vec<UnitGroup> {
        let members = self.units.iter().filter_map(|it| Some((it.member_of.as_ref()?, &it.group)));
        let Some(arrival) = members.clone().map(|(_, member)| member.arrival).max() else {
            return Vec::new();
        };
        let mut parts = BTreeMap::new();
        for (request, member) in members {
            let none = || UnitGroup { arrival, count: 0, ..member.clone() };
            let part = parts.entry(request).or_insert_with(none);
            part.count += 1;
            part.min_count += 1;
            part.duration = part.duration.max(member.duration);
        }
        parts.into_values().collect()
    }

    fn single_units(&self) -> Vec<UnitGroup> {
        let singles = self.units.iter().filter(|unit| unit.member_of.is_none());
        let singles: Vec<_> = singles.map(|unit| &unit.group).collect();
        let together = singles.chunk_by(PartialEq::eq);
        together.map(|alike| UnitGroup { count: alike.len() as u32, ..alike[0].clone() }).collect()
    }

    fn mean_checkpoint_interval(&self) -> Option<Span> {
        let saved: i64 = self.units.iter().map(|unit| unit.saved.millis()).sum();
        saved.checked_div(self.checkpoints).filter(|&millis| millis > 0).map(Span::from_millis)
    }
}
