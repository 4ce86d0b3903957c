//! One cycle of the scheduler: from a state and a time to events that carry their reasons.
//!
//! The `steps` log what happens. They ask `search` where a unit can go, and both follow the rules
//! in `policy`. `docs/reference/rules.md` says what is decided. Like the cluster, all of it is
//! pure.

pub mod policy;
pub mod search;
mod steps;
#[cfg(test)]
pub mod tests;
mod wake_up;

pub use self::policy::quantize::quantize;
pub use self::policy::reservation::lapses_at;
use self::policy::starvation::StarvationTimers;
use self::search::allocator::Allocator;
pub use self::search::victims::VictimStrategy;
pub use self::steps::timers::{keep_clocks, stop_clocks};
use self::steps::{allocate, blocked, expire, finish, grant, kill, observe, reserve, review};
use crate::cluster::{Cluster, IdGenerator, Name, Plan, Seq, Time, Transaction};

/// Runs a cycle at the transaction's time. `silent` are the nodes whose `node_timeout` has run
/// out. The caller tracks those, because heartbeats that change nothing are not part of the state.
pub fn cycle(tx: &mut Transaction, silent: &[Name], ids: &mut IdGenerator) -> Plan {
    run_steps(tx, silent, ids, VictimStrategy::Cheapest)
}

fn run_steps(
    tx: &mut Transaction,
    silent: &[Name],
    ids: &mut IdGenerator,
    victims: VictimStrategy,
) -> Plan {
    let id = ids.next(tx.now);
    let start = tx.position();

    expire::expire(tx, silent);
    // From here on no app becomes active or idle, so the shares hold for the rest of the cycle.
    let timers = StarvationTimers::read_all(tx, tx.now);
    // Grant precedes Review, so that nobody is killed for a claim whose room is already there.
    grant::grant(tx, ids);
    review::review(tx);
    reserve::review(tx);
    let allocator = Allocator::new(&timers, start.seq).taking(victims);
    let passed = allocate::allocate(tx, allocator, id, ids);
    let mut changes: blocked::Changes = tx.blocked.keys().map(|key| (key.clone(), None)).collect();
    for it in &passed {
        let key = (it.blocked.app.clone(), it.blocked.request.clone());
        if tx.blocked.get(&key).is_some_and(|logged| logged.1 == it.blocked.reason) {
            changes.remove(&key);
        } else {
            changes.insert(key, Some(it.blocked.reason));
        }
    }
    blocked::log_blocked(tx, changes);
    observe::observe(tx, &timers, start.seq, &passed, ids);
    reserve::reserve(tx, &passed);
    // Kill follows Allocate, so that a claim with no grace kills in its own cycle.
    kill::kill(tx);
    finish::finish(tx, id, start, &timers)
}

/// Runs the cycles of one cluster, and skips those that are certain to decide nothing.
pub struct Planner {
    ids: IdGenerator,
    victims: VictimStrategy,
    idle: Option<Idle>,
}

/// A cycle found nothing to log in the state at `seq`, and time changes nothing before `until`.
#[derive(Clone, Copy)]
struct Idle {
    seq: Seq,
    until: Time,
}

impl Planner {
    pub fn new(ids: IdGenerator) -> Self {
        Self { ids, victims: VictimStrategy::Cheapest, idle: None }
    }

    pub fn with_victims(self, victims: VictimStrategy) -> Self {
        Self { victims, ..self }
    }

    /// Decides and logs the same as the function `cycle`.
    pub fn cycle(&mut self, tx: &mut Transaction, silent: &[Name]) -> Plan {
        let seq = tx.seq;
        let now = tx.now;
        if silent.is_empty() && self.is_idle(tx, now) {
            return finish::idle_plan(tx, self.ids.next(now), now);
        }
        let plan = run_steps(tx, silent, &mut self.ids, self.victims);
        self.idle = (tx.seq == seq)
            .then(|| Idle { seq, until: wake_up::next_change(tx, now, self.victims) });
        plan
    }

    /// When a cycle could next log anything, if nothing but time passes.
    pub fn next_wake_up(&self, cluster: &Cluster, now: Time) -> Time {
        self.idle.filter(|_| self.is_idle(cluster, now)).map_or(now, |idle| idle.until)
    }

    /// Whether a cycle with no silent node would log nothing.
    pub fn is_idle(&self, cluster: &Cluster, now: Time) -> bool {
        self.idle.is_some_and(|idle| idle.seq == cluster.seq && now < idle.until)
    }
}
