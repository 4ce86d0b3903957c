//! The budget of a cycle, and how the next one goes on where it ran out.
//!
//! A *round* is as many cycles as it takes to reach every waiting request, which is nearly always
//! one. The budget is in steps and not in time, so that a busy machine makes the same decisions.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::backlog::{Cohort, GroupId, Position};
use crate::cluster::{Cluster, QueueKey, Seq, Span, Time};

/// A cycle makes at most this many placements and claims, whatever its budget.
pub const UNITS_PER_CYCLE: usize = 100_000;
/// What it costs to log a placement, a claim or a warning.
const STEPS_PER_EVENT: u64 = 100;
/// What it costs to change the reason for which a request is blocked.
const STEPS_PER_CHANGE: u64 = 200;
/// The first decisions of a cycle fill its caches. Cycles that afforded little more would each do
/// that anew, so a budget is at least this many times the costliest decision.
const TIMES_COSTLIEST: u64 = 4;
/// A leaf whose turn it is not gets this many steps, to take the free room that is due to it.
const STEPS_PER_GLANCE: u64 = 1_000;

/// How often the later cycles of a round look at the standing claims.
const CLAIMS_EVERY: Span = Span::seconds(1);

/// How many steps a cycle may spend on each of three things: serving units, judging the requests that
/// wait, and changing their reasons.
#[derive(Clone, Copy)]
pub struct Budget(pub u64);

impl Budget {
    pub const UNLIMITED: Self = Self(u64::MAX);

    /// Each cycle looks at every node, and that should be the smaller part of it.
    pub fn for_cluster(cluster: &Cluster) -> Self {
        Self((400_000 + 200 * cluster.nodes.len() + 4 * cluster.index.containers) as u64)
    }
}

/// Where the line of a cohort goes on.
#[derive(Clone, Default)]
pub struct Bookmark {
    pub from: Position,
    /// The groups that were passed over with members after `from`.
    pub passed: BTreeSet<GroupId>,
}

pub type LeafProgress = BTreeMap<Cohort, Bookmark>;

pub struct Round {
    pub budget: Budget,
    /// The last event before the round.
    pub began: Seq,
    /// If nothing has been logged since, time changes nothing before this.
    pub quiet_until: Time,
    /// The requests that were blocked before this one have been offered a reservation.
    pub reserve_from: Option<(Time, Seq)>,
    /// The leaves that were left halfway.
    bookmarks: HashMap<QueueKey, LeafProgress>,
    /// The leaves whose every request has been reached.
    reached: HashSet<QueueKey>,
    /// The leaves that must let those go first for which the budget did not last.
    had_turn: HashSet<QueueKey>,
    /// Whether reasons were found that are yet to be logged, so that all must be reached again.
    has_cut_changes: bool,
    has_reached_all: bool,
    claims_judged_at: Option<Time>,
}

impl Round {
    pub fn new(began: Seq, budget: Budget) -> Self {
        let (bookmarks, reached, had_turn) = Default::default();
        Self {
            budget,
            began,
            quiet_until: Time::LAST,
            reserve_from: None,
            bookmarks,
            reached,
            had_turn,
            has_cut_changes: false,
            has_reached_all: false,
            claims_judged_at: None,
        }
    }

    pub fn is_over(&self) -> bool {
        self.has_reached_all && self.reserve_from.is_none()
    }

    /// Whether this cycle grants and reviews the claims. Nobody is ever killed without a review.
    pub fn judges_claims(&mut self, cluster: &Cluster, now: Time) -> bool {
        let judges = self.claims_judged_at.is_none_or(|then| now - then >= CLAIMS_EVERY)
            || cluster.claims.values().any(|claim| !claim.due && claim.kill_at <= now);
        if judges {
            self.claims_judged_at = Some(now);
        }
        judges
    }

    pub fn bookmark(&self, leaf: QueueKey, cohort: Cohort) -> Bookmark {
        self.bookmarks.get(&leaf).and_then(|it| it.get(&cohort)).cloned().unwrap_or_default()
    }
}

/// The account of one Allocate step.
pub struct Spending<'r> {
    round: &'r mut Round,
    /// The allocator's count of steps when it was last read.
    counted: u64,
    /// The budget, or more after a costly decision.
    limit: u64,
    units: usize,
    on_serving: u64,
    on_passing: u64,
    leaves: HashMap<QueueKey, LeafAccount>,
}

struct LeafAccount {
    is_attended_to: bool,
    spent: u64,
    is_suspended: bool,
}

impl<'r> Spending<'r> {
    pub fn new(round: &'r mut Round) -> Self {
        let (limit, leaves) = (round.budget.0, HashMap::default());
        Self { round, counted: 0, limit, units: 0, on_serving: 0, on_passing: 0, leaves }
    }

    pub fn may_serve(&self) -> bool {
        self.on_serving < self.limit && self.units < UNITS_PER_CYCLE
    }

    /// Whether a leaf is judged in full in this cycle. Otherwise it is only offered free room.
    pub fn attends_to(&mut self, leaf: QueueKey) -> bool {
        let account = self.leaves.entry(leaf).or_insert_with(|| {
            let is_attended_to =
                self.on_passing < self.limit && !self.round.had_turn.contains(&leaf);
            LeafAccount { is_attended_to, spent: 0, is_suspended: false }
        });
        account.is_attended_to
    }

    /// Books the steps that served a unit, given the allocator's count.
    pub fn served(&mut self, events: usize, steps: u64) {
        self.on_serving += self.count(steps) + events as u64 * STEPS_PER_EVENT;
        self.units += 1;
    }

    /// Books steps that served nobody, and tells whether the leaf may go on.
    pub fn passed(&mut self, leaf: QueueKey, steps: u64) -> bool {
        let spent = self.count(steps);
        let account = self.leaves.get_mut(&leaf).expect("the leaf has had a turn");
        account.spent += spent;
        account.is_suspended = if account.is_attended_to {
            self.on_passing += spent;
            // One leaf gets only half, so that its backlog delays no other.
            account.spent >= self.limit / 2 || self.on_passing >= self.limit
        } else {
            account.spent >= STEPS_PER_GLANCE
        };
        !account.is_suspended
    }

    /// For how many requests the cycle may log another reason.
    pub fn most_changes(&self) -> usize {
        (self.round.budget.0 / STEPS_PER_CHANGE) as usize
    }

    /// Tells the round how far each leaf has got.
    pub fn close(self, leaves: HashMap<QueueKey, LeafProgress>, has_cut_changes: bool) {
        let is_cut_short = !self.may_serve();
        let Self { round, leaves: accounts, .. } = self;
        let is_left_out = |(leaf, account): (_, &LeafAccount)| {
            !account.is_attended_to && !round.had_turn.contains(leaf)
        };
        if accounts.iter().any(is_left_out) {
            round.had_turn.extend(accounts.iter().filter(|it| it.1.is_attended_to).map(|it| *it.0));
        } else {
            round.had_turn.clear();
        }

        round.has_reached_all = !is_cut_short;
        for (leaf, lines) in leaves {
            let account = accounts.get(&leaf);
            if account.is_some_and(|it| !it.is_attended_to) {
                // A glance judges nobody, so the leaf stays where it was.
            } else if lines.values().all(|line| line.from == Position::END) {
                round.bookmarks.remove(&leaf);
                round.reached.insert(leaf);
            } else if account.is_some_and(|it| it.is_suspended)
                || round.bookmarks.contains_key(&leaf)
            {
                round.bookmarks.insert(leaf, lines);
            }
            round.has_reached_all &= round.reached.contains(&leaf);
        }
        round.has_cut_changes |= has_cut_changes;
        if round.has_reached_all && std::mem::take(&mut round.has_cut_changes) {
            round.reached.clear();
            round.has_reached_all = false;
        }
    }

    fn count(&mut self, steps: u64) -> u64 {
        let spent = steps - std::mem::replace(&mut self.counted, steps);
        self.limit = self.limit.max(TIMES_COSTLIEST * spent);
        spent
    }
}
