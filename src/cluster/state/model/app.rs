//! A registered app.

use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};

use super::entity::{Clocks, Load};
use super::gang::{Gang, GangPhase};
use super::keys::{NodeKey, QueueKey, RequestKey};
use super::tally::Tally;
use crate::cluster::log::{AppResult, AppSpec, FinishCause, UnitCounts};
use crate::cluster::types::{Name, Seq, Span, Time};

#[derive(Clone, Debug)]
pub struct App {
    pub id: Name,
    /// The event that registered it.
    pub seq: Seq,
    pub registered_at: Time,
    pub spec: AppSpec,
    /// Its leaf or, if that was removed after it finished, the nearest queue above.
    pub queue: QueueKey,
    /// Whether a dependency or a `max_running_apps` holds it back. Until it is admitted no unit of it
    /// is waiting.
    pub held: bool,
    /// Its dependencies that are not met yet.
    pub awaits: OrdSet<Name>,
    /// A finished app stays until its last container and claim are gone.
    pub finished: Option<(Time, FinishCause)>,
    pub tally: Tally,
    pub load: Load,
    pub clocks: Clocks,
    pub requests: OrdMap<Name, RequestKey>,
    /// Its requests that have a pending unit, oldest first.
    pub pending: OrdMap<Seq, RequestKey>,
    /// How many of the `pending` requests are waiting.
    pub waiting: u32,
    /// How many of the `pending` requests are for masters.
    pub pending_masters: u32,
    /// The node of each of its live containers, by the container's `seq`.
    pub containers: OrdMap<Seq, NodeKey>,
    /// For how many of its units claims hold room.
    pub claims: u32,
    pub backoff: Backoff,
    /// It has one if any of its requests has a `min_count`.
    pub gang: Option<Box<Gang>>,
}

impl App {
    /// Whether it counts against `max_running_apps`.
    pub fn is_running(&self) -> bool {
        self.finished.is_none() && !self.held
    }

    /// Whether a `max_running_apps` is all that holds it back.
    pub fn is_in_line(&self) -> bool {
        self.finished.is_none() && self.held && self.awaits.is_empty()
    }

    pub fn is_active(&self) -> bool {
        self.finished.is_none() && (self.waiting > 0 || !self.containers.is_empty())
    }

    /// It has one from the moment that it finishes, though its containers may still be stopping.
    pub fn result(&self) -> Option<AppResult> {
        self.tally.ending.map(|ending| ending.result)
    }

    /// The units whose outcome is settled, which are all of them once it has finished.
    pub fn units(&self) -> UnitCounts {
        let Tally { units, members, ending, .. } = self.tally;
        match (ending, self.gang.as_ref().map(|gang| gang.phase)) {
            (Some(ending), _) => ending.units,
            (None, Some(GangPhase::Ended)) => units + members,
            (None, _) => units,
        }
    }

    pub fn is_holder(&self) -> bool {
        self.finished.is_none() && !self.containers.is_empty()
    }

    /// Its priority and weight, while they count for its leaf's shares.
    pub(in crate::cluster) fn stake(&self) -> Option<(i32, f64)> {
        self.is_active().then_some((self.spec.priority, self.spec.weight))
    }

    /// Its key among its leaf's `holders`, while it is one.
    pub(in crate::cluster) fn holding(&self) -> Option<(i32, Seq)> {
        self.is_holder().then_some((self.spec.priority, self.seq))
    }
}

/// Keeps two apps from taking the same room from each other for ever.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Backoff {
    /// How often in a row it has soon lost a container that it had won by preemption.
    pub losses: u32,
    /// The app makes no claim with victims before this time.
    pub until: Time,
}

impl Backoff {
    /// A container that is preempted within this of its start counts as a loss.
    pub(in crate::cluster) const SOON: Span = Span::minutes(60);
    const FIRST: Span = Span::minutes(1);
    /// This many doublings make two years, and keep the arithmetic from overflowing.
    const DOUBLINGS: u32 = 20;

    pub fn is_in_force(self, now: Time) -> bool {
        now < self.until
    }

    pub(in crate::cluster) fn count_loss(&mut self, now: Time) {
        if !self.is_in_force(now) {
            self.until = now + Self::FIRST * (1 << self.losses.min(Self::DOUBLINGS));
            self.losses += 1;
        }
    }
}
