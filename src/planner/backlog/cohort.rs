//! Which waiting apps the rules cannot tell apart.

use crate::cluster::{AppKey, Clocks, Cluster, Seq, Time};
use crate::planner::policy::equivalence::EquivalenceClass;

/// An app with more pending requests stays alone, since they all move when it changes cohort.
const MOST_REQUESTS: usize = 16;

/// Apps for whose equal requests every rule gives the same answer, how long each has waited aside.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cohort {
    Alone(AppKey),
    /// These apps hold nothing.
    Shared {
        class: EquivalenceClass,
        needs_master: bool,
        clock: ClockState,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ClockState {
    Stopped,
    Running,
    RunOut,
}

/// All that the index keeps of an app. Its requests are filed again when any of this changes.
#[derive(Clone, Copy, PartialEq)]
pub struct Membership {
    pub cohort: Cohort,
    /// This tells the app from an earlier one that had its key.
    seq: Seq,
    /// In a shared cohort, when its clock started.
    pub clock: Option<Time>,
    /// When that clock will run out.
    pub deadline: Option<Time>,
}

impl Membership {
    /// An app has none unless it waits or has a clock to stop.
    pub fn of(cluster: &Cluster, key: AppKey, now: Time) -> Option<Self> {
        let app =
            cluster.apps.get(key).filter(|it| it.waiting > 0 || it.clocks != Clocks::default())?;
        let may_share =
            app.waiting > 0 && app.pending.len() <= MOST_REQUESTS && !app.backoff.is_in_force(now);
        let Some(class) = EquivalenceClass::of(cluster, key).filter(|_| may_share) else {
            let cohort = Cohort::Alone(key);
            return Some(Self { cohort, seq: app.seq, clock: None, deadline: None });
        };
        let since = app.clocks.fair_share;
        let timeout = cluster.leaf(key).settings.fair_share_timeout;
        let clock = match since {
            None => ClockState::Stopped,
            Some(since) if timeout.has_passed(since, now) => ClockState::RunOut,
            Some(_) => ClockState::Running,
        };
        Some(Self {
            cohort: Cohort::Shared { class, needs_master: app.pending_masters > 0, clock },
            seq: app.seq,
            clock: since,
            deadline: since.and_then(|since| timeout.deadline(since)).filter(|&at| at > now),
        })
    }
}
