//! How an app's units ended, and how the app did as a whole.

use std::ops::Add;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::words::{AppResult, EndCause};
use crate::cluster::types::Seq;

/// What the event `seq`, which finished an app, made of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub seq: Seq,
    pub result: AppResult,
    pub units: UnitCounts,
}

/// An app's units by outcome. An attempt that was requeued is no outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UnitCounts {
    /// They exited with 0.
    pub succeeded: u64,
    /// They exited with another code, or were stopped or lost and not requeued.
    pub failed: u64,
    /// They had started, and were released, stopped with their gang or cut short by the app's end.
    pub cancelled: u64,
    /// They had had no container when the app finished.
    pub never_started: u64,
    /// They exited, and their node gave no code. With `finish_when_done`, or in a gang, such a unit
    /// counts as `failed`.
    pub unknown: u64,
}

impl UnitCounts {
    pub fn count(&mut self, outcome: UnitOutcome) {
        *match outcome {
            UnitOutcome::Succeeded => &mut self.succeeded,
            UnitOutcome::Failed => &mut self.failed,
            UnitOutcome::Cancelled => &mut self.cancelled,
            UnitOutcome::Unknown => &mut self.unknown,
        } += 1;
    }

    pub fn total(self) -> u64 {
        self.succeeded + self.failed + self.cancelled + self.never_started + self.unknown
    }
}

impl Add for UnitCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            succeeded: self.succeeded + other.succeeded,
            failed: self.failed + other.failed,
            cancelled: self.cancelled + other.cancelled,
            never_started: self.never_started + other.never_started,
            unknown: self.unknown + other.unknown,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UnitOutcome {
    Succeeded,
    Failed,
    Cancelled,
    Unknown,
}

impl UnitOutcome {
    /// The outcome of a unit whose last container ended in this way.
    pub fn of(cause: EndCause, exit_code: Option<i64>) -> Self {
        use EndCause::{AppFinished, Drained, Exited, Gang, Preempted, Released, TimeLimit};
        match (cause, exit_code) {
            // It may have finished its work between the order to kill it and the kill.
            (Exited | Preempted | Drained | TimeLimit | Gang, Some(0)) => Self::Succeeded,
            (AppFinished | Released | Gang, _) => Self::Cancelled,
            (Exited, None) => Self::Unknown,
            _ => Self::Failed,
        }
    }
}
