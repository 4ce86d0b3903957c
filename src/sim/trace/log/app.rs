//! Gathers what a log says of one app, and makes a job of it.

use std::collections::BTreeMap;

use super::request::Request;
use crate::cluster::{AppSpec, Name, Span, Time};
use crate::sim::trace::capped_duration;
use crate::sim::{Recorded, TraceJob, UnitGroup};

/// A unit that was cut short had more to do, and how much is not known. With none it would end by
/// itself at the very moment of its kill.
const UNKNOWN_REST: Span = Span::minutes(1);

pub struct App {
    id: Name,
    /// A container may be adopted for an app that never registers.
    pub spec: Option<AppSpec>,
    /// When its last dependency was met. The simulator has none, so nothing arrives before this.
    pub ready_at: Time,
    pub unmet_dependencies: usize,
    /// When it finished, or its last container ended after that.
    pub ended_at: Option<Time>,
    pub preemptions: usize,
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
    pub role: Role,
    /// Whether its longest attempt was cut short, so that its length is not known.
    pub is_unfinished: bool,
    pub fate: Fate,
    pub pending_since: Time,
    /// This is `None` if it never started.
    pub waited: Option<Span>,
}

/// A unit of the gang comes with the id of its request.
#[derive(PartialEq)]
pub enum Role {
    Single,
    Member(Name),
    Elastic(Name),
}

/// What had last become of a unit.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    /// It was pending or running, until its app or the log ended.
    Wanted,
    /// It was cut short, and not requeued.
    Dropped,
    Ended,
}

impl App {
    pub fn new(id: Name) -> Self {
        let (priority_changes, requests, units, awaiting_retry) = Default::default();
        Self {
            id,
            spec: None,
            ready_at: Time::default(),
            unmet_dependencies: 0,
            ended_at: None,
            preemptions: 0,
            priority_changes,
            requests,
            units,
            awaiting_retry,
            checkpoints: 0,
        }
    }

    pub fn unit_of(&mut self, id: &Name, index: u32) -> Option<usize> {
        let request = self.requests.get(id)?;
        if let Some(&unit) = request.units.get(&index) {
            return Some(unit);
        }
        let role = if request.is_member(index) {
            Role::Member(id.clone())
        } else if request.is_elastic(index) {
            Role::Elastic(id.clone())
        } else {
            Role::Single
        };
        let unit = self.add(request.group(index)?, role);
        self.requests.get_mut(id)?.units.insert(index, unit);
        Some(unit)
    }

    /// Adds a unit and returns its position. A unit that is asked for after one of its size was cut
    /// short counts as a retry of that one, unless it belongs to the gang.
    pub fn add(&mut self, group: UnitGroup, role: Role) -> usize {
        let is_replaced = |&(unit, since): &(usize, Time)| {
            role == Role::Single
                && since <= group.arrival
                && self.units[unit].group.size == group.size
        };
        if let Some(position) = self.awaiting_retry.iter().position(is_replaced) {
            let (unit, _) = self.awaiting_retry.remove(position);
            (self.units[unit].fate, self.units[unit].pending_since) = (Fate::Wanted, group.arrival);
            return unit;
        }
        self.units.push(Unit {
            pending_since: group.arrival,
            group,
            saved: Span::ZERO,
            role,
            is_unfinished: true,
            fate: Fate::Wanted,
            waited: None,
        });
        self.units.len() - 1
    }

    /// Adds a unit if it never started, since it still made its queue wait and may have had others
    /// killed. Drops it if its request gave it up.
    fn settle_unit(&mut self, id: &Name, index: u32) {
        let request = &self.requests[id];
        let given_up_at = request.given_up_at(index);
        let is_known = request.units.contains_key(&index);
        // The simulator cannot withdraw a gang.
        let has_waited =
            self.unmet_dependencies == 0 && !(given_up_at.is_some() && request.is_member(index));
        let unit = (is_known || has_waited).then(|| self.unit_of(id, index)).flatten();
        let Some((unit, at)) = unit.zip(given_up_at) else { return };
        let Unit { group, fate, waited, .. } = &mut self.units[unit];
        if *fate == Fate::Wanted {
            *fate = Fate::Dropped;
        }
        if waited.is_none() {
            (group.withdrawn_at, group.duration) = (Some(at), at - group.arrival);
        }
    }

    /// Gives a length to each unit that never showed its own. One that was still wanted at the `end`
    /// lasts beyond it, and the result says whether there is one. Elastic units follow their gang.
    fn settle_unfinished(&mut self, end: Time) -> bool {
        let mut is_open_ended = false;
        let is_unsettled =
            |unit: &&mut Unit| unit.is_unfinished && !matches!(unit.role, Role::Elastic(_));
        for Unit { group, fate, .. } in self.units.iter_mut().filter(is_unsettled) {
            let until = group.arrival + group.duration;
            let until = if *fate == Fate::Wanted { until.max(end) } else { until };
            group.duration = capped_duration(group.arrival, until + UNKNOWN_REST);
            group.requeue = *fate != Fate::Dropped;
            is_open_ended |= *fate == Fate::Wanted;
        }
        is_open_ended
    }

    pub fn into_job(mut self, log_end: Time) -> Option<TraceJob> {
        for id in Vec::from_iter(self.requests.keys().cloned()) {
            (0..self.requests[&id].most_wanted()).for_each(|index| self.settle_unit(&id, index));
        }
        let end = self.ended_at.unwrap_or(log_end);
        let cancelled_at = self.settle_unfinished(end).then_some(end);
        let waits = self.units.iter().filter_map(|unit| Some((unit.waited?, 1))).collect();
        let recorded = Some(Recorded { waits, preemptions: Some(self.preemptions) });
        let mut groups = [self.gang(), self.single_units()].concat();
        groups.iter_mut().for_each(|group| group.arrival = group.arrival.max(self.ready_at));
        let arrival = groups.iter().map(|group| group.arrival).min()?;
        // A container may be adopted after its app has finished, and a run can cancel only a whole job.
        let cancelled_at =
            cancelled_at.map(|at| groups.iter().map(|it| it.arrival).fold(at, Time::max));
        let checkpoint_every = self.mean_checkpoint_interval();
        let AppSpec { queue, user, weight, priority, .. } = self.spec?;
        let (earlier, priority_changes): (Vec<_>, _) =
            self.priority_changes.into_iter().partition(|&(at, _)| at <= arrival);
        let priority = earlier.last().map_or(priority, |&(_, priority)| priority);
        let job = TraceJob::new(self.id, queue, groups);
        Some(TraceJob {
            user,
            weight,
            priority,
            priority_changes,
            checkpoint_every,
            cancelled_at,
            recorded,
            ..job
        })
    }

    /// A gang may have only a few requests, so each stays one group. Its members last as long as
    /// the longest of them, and so do its elastic units. All arrive when the last was asked for.
    fn gang(&self) -> Vec<UnitGroup> {
        let members = self.units.iter().filter_map(|unit| match &unit.role {
            Role::Member(request) => Some((request, &unit.group)),
            _ => None,
        });
        let Some(arrival) = members.clone().map(|(_, member)| member.arrival).max() else {
            return Vec::new();
        };
        let requeue = members.clone().all(|(_, member)| member.requeue);
        let mut parts = BTreeMap::new();
        for (request, member) in members {
            let none = || UnitGroup { arrival, requeue, count: 0, ..member.clone() };
            let part = parts.entry(request).or_insert_with(none);
            part.count += 1;
            part.min_count += 1;
            part.duration = part.duration.max(member.duration);
        }
        for unit in &self.units {
            if let Role::Elastic(request) = &unit.role
                && let Some(part) = parts.get_mut(request)
            {
                let UnitGroup { duration, .. } = unit.group;
                let at_least = capped_duration(arrival, arrival + duration + UNKNOWN_REST);
                let length =
                    if unit.is_unfinished { at_least.max(part.duration) } else { duration };
                part.count += 1;
                part.elastic_duration = part.elastic_duration.max(Some(length));
            }
        }
        parts.into_values().collect()
    }

    fn single_units(&self) -> Vec<UnitGroup> {
        let singles = self.units.iter().filter(|unit| unit.role == Role::Single);
        let singles: Vec<_> = singles.map(|unit| &unit.group).collect();
        let together = singles.chunk_by(PartialEq::eq);
        together.map(|alike| UnitGroup { count: alike.len() as u32, ..alike[0].clone() }).collect()
    }

    fn mean_checkpoint_interval(&self) -> Option<Span> {
        let saved: i64 = self.units.iter().map(|unit| unit.saved.millis()).sum();
        saved.checked_div(self.checkpoints).filter(|&millis| millis > 0).map(Span::from_millis)
    }
}
