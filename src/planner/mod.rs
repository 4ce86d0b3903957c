//! One cycle of the scheduler: from a state and a time to events that carry their reasons.
//!
//! `docs/rules.md` says what is decided. Like the cluster, this module is pure.

pub mod policy;
pub mod search;
pub mod steps;
#[cfg(test)]
pub mod tests;
mod wake_up;

use self::policy::starvation::Look;
use self::search::allocator::Advisor;
pub use self::search::victims::Victims;
pub use self::steps::reserve::lapses_at;
pub use self::steps::timers::{keep_clocks, stop_clocks};
use self::steps::{allocate, claims, expire, finish, observe, reserve};
pub use self::wake_up::Planner;
use crate::cluster::{Ids, Journal, Name, Plan};

/// Runs a cycle at the journal's time. `silent` are the nodes whose `node_timeout` has run out,
/// which the caller tracks because heartbeats that change nothing are not part of the state.
pub fn cycle(journal: &mut Journal, silent: &[Name], ids: &mut Ids) -> Plan {
    cycle_taking(Victims::Cheapest, journal, silent, ids)
}

fn cycle_taking(victims: Victims, journal: &mut Journal, silent: &[Name], ids: &mut Ids) -> Plan {
    let (id, start) = (ids.next(journal.now), journal.position());

    expire::expire(journal, silent);
    // From here on no app becomes active or idle, so the shares hold for the rest of the cycle.
    let first_look = Look::first(journal, journal.now);
    // Before Review, so that nobody is killed for a claim whose room is already there.
    claims::grant(journal, ids);
    claims::review(journal);
    reserve::review(journal);
    let mut advisor = Advisor::new(&first_look, start.seq);
    advisor.takes = victims;
    let passed = allocate::serve(journal, advisor, id, ids);
    observe::observe(journal, &first_look, start.seq, &passed, ids);
    reserve::reserve(journal, &passed);
    // After Serve, so that with no grace the kill is in the cycle of the claim.
    claims::kill(journal);

    finish::conclude(
        journal,
        id,
        start,
        &first_look,
        passed.into_iter().map(|it| it.blocked).collect(),
    )
}

/// An order-preserving key for a non-negative number, blind to its last 16 bits, so that
/// quantities that are equal on paper tie however they were rounded.
pub fn coarse(number: f64) -> u64 {
    (number.abs().to_bits() + (1 << 15)) >> 16
}
