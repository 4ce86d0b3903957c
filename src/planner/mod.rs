//! One cycle of the scheduler: from a state and a time to events that carry their reasons.
//!
//! `docs/rules.md` says what is decided. Like the cluster, this module is pure.

pub mod policy;
pub mod search;
pub mod steps;
#[cfg(test)]
pub mod tests;
mod wake_up;

use self::policy::starvation::StarvationTimers;
use self::search::allocator::Allocator;
pub use self::search::victims::Victims;
pub use self::steps::reserve::lapses_at;
pub use self::steps::timers::{keep_clocks, stop_clocks};
use self::steps::{allocate, claims, expire, finish, observe, reserve};
pub use self::wake_up::Planner;
use crate::cluster::{Ids, Name, Plan, Transaction};

/// Runs a cycle at the journal's time. `silent` are the nodes whose `node_timeout` has run out,
/// which the caller tracks because heartbeats that change nothing are not part of the state.
pub fn cycle(tx: &mut Transaction, silent: &[Name], ids: &mut Ids) -> Plan {
    cycle_taking(Victims::Cheapest, tx, silent, ids)
}

fn cycle_taking(victims: Victims, tx: &mut Transaction, silent: &[Name], ids: &mut Ids) -> Plan {
    let (id, start) = (ids.next(tx.now), tx.position());

    expire::expire(tx, silent);
    // From here on no app becomes active or idle, so the shares hold for the rest of the cycle.
    let timers = StarvationTimers::first(tx, tx.now);
    // Before Review, so that nobody is killed for a claim whose room is already there.
    claims::grant(tx, ids);
    claims::review(tx);
    reserve::review(tx);
    let mut allocator = Allocator::new(&timers, start.seq);
    allocator.takes = victims;
    let passed = allocate::allocate(tx, allocator, id, ids);
    observe::observe(tx, &timers, start.seq, &passed, ids);
    reserve::reserve(tx, &passed);
    // After Serve, so that with no grace the kill is in the cycle of the claim.
    claims::kill(tx);

    finish::conclude(tx, id, start, &timers, passed.into_iter().map(|it| it.blocked).collect())
}

/// An order-preserving key for a non-negative number, blind to its last 16 bits, so that
/// quantities that are equal on paper tie however they were rounded.
pub fn quantize(number: f64) -> u64 {
    (number.abs().to_bits() + (1 << 15)) >> 16
}
