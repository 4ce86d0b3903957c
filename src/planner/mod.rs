//! One cycle of the scheduler: from a state and a time to events that carry their reasons.
//!
//! The `steps` log what happens. They take the waiting requests from the `backlog` and ask `search`
//! where a unit can go, and all follow the rules in `policy`. `docs/reference/rules.md` says what
//! is decided. Like the cluster, all of it is pure.

mod backlog;
pub mod policy;
mod quantize;
mod round;
pub mod search;
mod steps;
#[cfg(test)]
pub mod tests;
mod wake_up;

use self::backlog::Backlog;
pub use self::policy::backfill::starts_at;
pub use self::policy::reservation::lapses_at;
use self::policy::starvation::StarvationTimers;
pub use self::quantize::quantize;
pub use self::round::UNITS_PER_CYCLE;
use self::round::{Budget, Round};
use self::search::allocator::Allocator;
pub use self::search::victims::VictimStrategy;
pub use self::steps::timers::{keep_clocks, stop_clocks};
use self::steps::{allocate, blocked, expire, finish, grant, kill, observe, reserve, review};
use self::wake_up::Outlook;
use crate::cluster::{Cluster, IdGenerator, Name, Plan, Seq, Time, Transaction};

/// Runs a cycle at the transaction's time, with no budget of steps. `silent` are the nodes whose
/// `node_timeout` has run out. The caller tracks those, because heartbeats that change nothing are
/// not part of the state.
pub fn cycle(tx: &mut Transaction, silent: &[Name], ids: &mut IdGenerator) -> Plan {
    let round = &mut Round::new(tx.seq, Budget::UNLIMITED);
    run_steps(tx, silent, ids, VictimStrategy::Cheapest, &mut Backlog::default(), round).0
}

fn run_steps(
    tx: &mut Transaction,
    silent: &[Name],
    ids: &mut IdGenerator,
    victims: VictimStrategy,
    backlog: &mut Backlog,
    round: &mut Round,
) -> (Plan, Outlook) {
    let (id, now) = (ids.next(tx.now), tx.now);
    let start = tx.position();

    expire::expire(tx, silent);
    // From here on no app becomes active or idle, so the shares hold for the rest of the cycle.
    backlog.catch_up(tx, now);
    let timers = StarvationTimers::read(tx, now, backlog.clocks_to_read());
    if round.judges_claims(tx, now) {
        // Grant precedes Review, so that nobody is killed for a claim whose room is already there.
        grant::grant(tx, ids);
        review::review(tx);
    }
    reserve::review(tx);

    backlog.catch_up(tx, now);
    let allocator = Allocator::new(&timers, start.seq).taking(victims);
    let passed = allocate::allocate(tx, backlog, round, allocator, id, ids);
    blocked::log_blocked(tx, passed.changes);

    backlog.catch_up(tx, now);
    let next_advice = observe::observe(tx, &timers, start.seq, backlog, round.budget, ids);
    reserve::release(tx);
    let next_reservation = reserve::reserve(tx, backlog, round);
    // Kill follows Allocate, so that a claim with no grace kills in its own cycle.
    kill::kill(tx);
    let plan = finish::finish(tx, id, start, &timers);
    (plan, Outlook { timers, rulings: passed.rulings, next_advice, next_reservation })
}

/// Runs the cycles of one cluster, each within a budget. It keeps the index of the backlog from one
/// to the next, and skips those that are certain to decide nothing.
pub struct Planner {
    ids: IdGenerator,
    victims: VictimStrategy,
    budget: fn(&Cluster) -> Budget,
    backlog: Backlog,
    /// The round that the last cycle left unfinished.
    round: Option<Round>,
    idle: Option<Idle>,
}

/// A round found nothing to log in the state at `seq`, and time changes nothing before `until`.
#[derive(Clone, Copy)]
struct Idle {
    seq: Seq,
    until: Time,
}

impl Planner {
    pub fn new(ids: IdGenerator) -> Self {
        Self {
            ids,
            victims: VictimStrategy::Cheapest,
            budget: Budget::for_cluster,
            backlog: Backlog::default(),
            round: None,
            idle: None,
        }
    }

    pub fn with_victims(self, victims: VictimStrategy) -> Self {
        Self { victims, ..self }
    }

    /// Forgets what its cycles have found, since the last was not committed.
    pub fn start_over(&mut self, ids: IdGenerator) {
        (self.ids, self.round, self.idle) = (ids, None, None);
    }

    /// Does the part of the next cycle that only reads the state, and that has no budget.
    pub fn prepare(&mut self, cluster: &Cluster, now: Time) {
        self.backlog.catch_up(cluster, now);
    }

    /// Decides and logs the same as the function `cycle`, unless the budget runs out.
    pub fn cycle(&mut self, tx: &mut Transaction, silent: &[Name]) -> Plan {
        let now = tx.now;
        if silent.is_empty() && self.is_idle(tx, now) {
            return finish::idle_plan(tx, self.ids.next(now), now);
        }
        let Self { ids, victims, backlog, .. } = self;
        let mut round = self.round.take().unwrap_or_else(|| Round::new(tx.seq, (self.budget)(tx)));
        let (plan, outlook) = run_steps(tx, silent, ids, *victims, backlog, &mut round);
        let is_quiet = tx.seq == round.began;
        if is_quiet {
            let until = wake_up::next_change(tx, backlog, &outlook, *victims);
            round.quiet_until = round.quiet_until.min(until);
        }
        let idle = Idle { seq: round.began, until: round.quiet_until };
        self.idle = (is_quiet && round.is_over()).then_some(idle);
        self.round = (!round.is_over()).then_some(round);
        plan
    }

    /// Whether the last cycle ran out of its budget, so that the next should follow at once.
    pub fn has_work_left(&self) -> bool {
        self.round.is_some()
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
