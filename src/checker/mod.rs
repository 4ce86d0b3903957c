//! A second opinion on plans.
//!
//! The checker shares no logic with the planner and trusts none of the sums, indexes and shares
//! that a [`Cluster`] keeps. It copies the primary facts into a plain model of its own, works out
//! the rest again, and judges each event of a cycle against the scheduling rules.

mod checks;
mod model;
#[cfg(test)]
pub mod oracle;
#[cfg(test)]
mod tests;
mod violation;

use self::checks::CycleCheck;
use self::model::equivalence::EquivalenceClasses;
pub use self::violation::{Rule, Violation};
use crate::cluster::{Cluster, Event, Time};

/// Judges everything that one cycle did.
///
/// `before` is the state as the cycle began, and `events` are all of its events, in order.
pub fn check(before: &Cluster, now: Time, events: &[Event]) -> Vec<Violation> {
    Checker::default().check(before, now, events)
}

/// For many cycles of one cluster. The waiting apps that have not changed are not read again.
#[derive(Default)]
pub struct Checker(EquivalenceClasses);

impl Checker {
    /// The same as [`check`].
    pub fn check(&mut self, before: &Cluster, now: Time, events: &[Event]) -> Vec<Violation> {
        self.0.update(before);
        let mut cycle = CycleCheck::new(before, &self.0.representatives(events), now, events);
        cycle.expire();
        cycle.finish()
    }
}
