//! One cycle of the scheduler: from a state and a time to events that carry their reasons.
//!
//! `docs/rules.md` says what is decided. Like the cluster, this module is pure.

mod advisor;
mod alternatives;
mod backlog;
mod brake;
mod cause;
mod claims;
mod clocks;
mod drain;
mod expire;
mod explain;
mod floors;
mod no_node;
mod obstacle;
mod order;
mod patience;
mod plan;
mod remedy;
mod report;
mod reservations;
mod rest;
mod room;
pub mod sentence;
mod serve;
#[cfg(test)]
pub mod tests;
mod victims;
mod watch;
mod what_if;

use self::advisor::Advisor;
pub use self::alternatives::{Alternatives, alternatives};
use self::clocks::Look;
pub use self::explain::{Explanation, explain};
pub use self::plan::Plan;
pub use self::reservations::lapses_at;
pub use self::rest::Planner;
pub use self::victims::Victims;
pub use self::watch::{keep_clocks, stop_clocks};
pub use self::what_if::{QueueChange, SupposedRequest, Supposition, what_if};
use crate::cluster::{Ids, Journal, Name};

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
    reservations::review(journal);
    let mut advisor = Advisor::new(&first_look, start.seq);
    advisor.takes = victims;
    let passed = serve::serve(journal, advisor, id, ids);
    brake::observe(journal, &first_look, start.seq, &passed, ids);
    reservations::reserve(journal, &passed);
    // After Serve, so that with no grace the kill is in the cycle of the claim.
    claims::kill(journal);

    report::conclude(
        journal,
        id,
        start,
        &first_look,
        passed.into_iter().map(|it| it.blocked).collect(),
    )
}

/// An order-preserving key for a non-negative number, blind to its last 16 bits, so that
/// quantities that are equal on paper tie however they were rounded.
fn coarse(number: f64) -> u64 {
    (number.abs().to_bits() + (1 << 15)) >> 16
}
