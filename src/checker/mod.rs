//! An independent check of the planner's decisions.
//!
//! The checker shares no logic with the planner, and trusts none of the sums, indexes and shares
//! that a [`Cluster`] keeps.
//!
//! | Module | Job |
//! |---|---|
//! | `model` | Copies the primary data of a cluster, derives the rest again, and states the rules |
//! | `checks` | Checks that each event of a cycle is legal under those rules |
//! | `proof` | Searches for cheaper victims than those of a claim, within a budget |
//! | `oracle` | In tests, also checks by brute force that each decision is the right one |

mod checks;
mod model;
#[cfg(test)]
pub mod oracle;
mod proof;
#[cfg(test)]
mod tests;
mod violation;

use uuid::Uuid;

use self::checks::CycleCheck;
use self::model::equivalence::EquivalenceClasses;
pub use self::proof::{Advantage, CheaperSet, Finding, NamedVictim, PROOF_STEPS, Promise, Proof};
pub use self::violation::{Rule, Violation};
use crate::cluster::{Cluster, Event, Time};

/// Checks one cycle by itself.
#[cfg(test)]
pub fn check(before: &Cluster, now: Time, events: &[Event]) -> Vec<Violation> {
    Checker::default().check(before, now, events)
}

/// Checks many cycles of one cluster, without reading again the waiting apps that have not changed.
#[derive(Default)]
pub struct Checker(EquivalenceClasses);

impl Checker {
    /// Checks everything that one cycle did.
    ///
    /// `before` is the state as the cycle began, and `events` are all of its events, in order.
    pub fn check(&mut self, before: &Cluster, now: Time, events: &[Event]) -> Vec<Violation> {
        self.check_and_prove(before, now, events, |_| None).0
    }

    /// Also searches for cheaper victims for each claim to which `steps_for` gives a budget.
    pub fn check_and_prove(
        &mut self,
        before: &Cluster,
        now: Time,
        events: &[Event],
        steps_for: impl Fn(Uuid) -> Option<u64>,
    ) -> (Vec<Violation>, Vec<Proof>) {
        self.0.update(before);
        let mut cycle = CycleCheck::new(before, &self.0.representatives(events), now, events);
        cycle.expire();
        let mut proofs = Vec::new();
        while let Some(event) = cycle.remaining.first() {
            if let Event::ClaimMade(made) = event {
                proofs.extend(steps_for(made.claim).and_then(|steps| cycle.prove(made, steps)));
            }
            cycle.step();
        }
        (cycle.finish(), proofs)
    }
}
