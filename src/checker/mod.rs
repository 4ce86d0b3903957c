//! An independent check of the planner's decisions.
//!
//! The checker shares no logic with the planner, and trusts none of the sums, indexes and shares
//! that a [`Cluster`] keeps.
//!
//! | Module | Job |
//! |---|---|
//! | `model` | Copies the primary data of a cluster, derives the rest again, and states the rules |
//! | `checks` | Checks that each event of a cycle is legal under those rules |
//! | `oracle` | In tests, also checks by brute force that each decision is the right one |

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

/// Checks everything that one cycle did.
///
/// `before` is the state as the cycle began, and `events` are all of its events, in order.
pub fn check(before: &Cluster, now: Time, events: &[Event]) -> Vec<Violation> {
    Checker::default().check(before, now, events)
}

/// Checks many cycles of one cluster, without reading again the waiting apps that have not changed.
#[derive(Default)]
pub struct Checker(EquivalenceClasses);

impl Checker {
    /// Gives the same result as [`check`].
    pub fn check(&mut self, before: &Cluster, now: Time, events: &[Event]) -> Vec<Violation> {
        self.0.update(before);
        let mut cycle = CycleCheck::new(before, &self.0.representatives(events), now, events);
        cycle.expire();
        cycle.finish()
    }
}
