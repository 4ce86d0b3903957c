//! The record of every attempt to run a unit, and what builds it from the events of a run.

mod claims;
mod reservations;
mod tracker;

pub use self::claims::{KillEffect, KillRecord};
pub use self::tracker::AttemptTracker;
use super::{TraceJob, UnitGroup};
use crate::cluster::{Name, Span, Time};

/// One attempt to run a unit: its wait, and the container that ended the wait. A unit that is
/// requeued gets a new attempt.
pub struct Attempt {
    pub job: usize,
    pub group: usize,
    /// The number of the unit within its job.
    pub index: usize,
    pub is_member: bool,
    pub ready: Time,
    pub start: Option<Time>,
    /// When its room was free again, or it was no longer wanted.
    pub end: Option<Time>,
    pub node: Option<Name>,
    pub status: Status,
    /// How much of the unit's work earlier attempts had saved.
    saved_before: Span,
    /// The running time that was thrown away.
    pub lost: Option<Span>,
    /// How often it was warned and then spared.
    pub spared: u32,
    pub kill: Option<KillRecord>,
    /// Whether it was placed on a node that another had reserved.
    pub is_backfill: bool,
    /// Reservations and advice belong to a request, and are counted on its first unit.
    pub reservations: u32,
    pub advised: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Waiting,
    Running,
    Finished,
    Preempted,
    Drained,
    TimedOut,
    /// It stopped, or must do its work again, because its gang lost another member.
    StoppedWithGang,
    /// It is elastic, and was pending when its gang ended.
    Unneeded,
    Cancelled,
}

impl Attempt {
    fn waiting(job: usize, group: usize, index: usize, is_member: bool, ready: Time) -> Self {
        Self {
            job,
            group,
            index,
            is_member,
            ready,
            start: None,
            end: None,
            node: None,
            status: Status::Waiting,
            saved_before: Span::ZERO,
            lost: None,
            spared: 0,
            kill: None,
            is_backfill: false,
            reservations: 0,
            advised: 0,
        }
    }

    /// Returns the unit's next attempt, after this one has saved `saved` more of its work.
    fn next(&self, saved: Span, ready: Time) -> Self {
        let saved_before = Span::from_millis(self.saved_before.millis() + saved.millis());
        let waiting = Self::waiting(self.job, self.group, self.index, self.is_member, ready);
        Self { saved_before, ..waiting }
    }

    /// Returns whether it was waiting.
    fn cancel_if_waiting(&mut self, now: Time) -> bool {
        let is_waiting = self.status == Status::Waiting;
        if is_waiting {
            (self.status, self.end) = (Status::Cancelled, Some(now));
        }
        is_waiting
    }

    pub fn group<'a>(&self, jobs: &'a [TraceJob]) -> &'a UnitGroup {
        &jobs[self.job].groups[self.group]
    }

    /// Returns when the attempt began and stopped to be pending, in a run that ended at `last`.
    pub fn waited(&self, last: Time) -> (Time, Time) {
        (self.ready, self.start.or(self.end).unwrap_or(last))
    }

    /// Returns when the attempt began and stopped working, in a run that ended at `last`. This can
    /// be before `end`, since an exit is reported only at the next step.
    pub fn worked(&self, jobs: &[TraceJob], last: Time) -> Option<(Time, Time)> {
        let start = self.start?;
        let done = start + self.group(jobs).duration_of(self.is_member) - self.saved_before;
        Some((start, self.end.unwrap_or(last).min(done).max(start)))
    }
}
