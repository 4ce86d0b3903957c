//! How much grace has passed while the service could not tell nodes of their warnings.
//!
//! The writer reads the clock several times a second, and each reading is a tick. A long time
//! between two ticks is a stall: a restart, an outage, a frozen process, a slow batch, or a step of
//! the clock that was followed. The next batch begins by giving that time back to every warned
//! container.

use std::sync::{Mutex, MutexGuard};

use crate::cluster::{Span, Time};

/// A delay up to this long is ordinary latency.
const LATENCY: Span = Span::seconds(1);

/// The writer's last reading of the clock.
#[derive(Clone, Copy, Default)]
struct Tick {
    /// All grace that was lost before this time is in the log.
    at: Time,
    /// When any grace was last extended.
    extended_at: Time,
    /// Whether the batch that was decided at this tick was slow.
    slow: bool,
}

/// A time during which no node could be told anything.
#[derive(Clone, Copy)]
pub struct Stall {
    from: Tick,
    to: Time,
}

impl Stall {
    /// The grace lost by a warning that was made or last extended at `since`.
    pub fn lost(&self, since: Time) -> Span {
        let Tick { at, extended_at, slow } = self.from;
        // Part of a slow batch still counts against the warnings from before it. Otherwise a
        // service whose every batch is slow would never kill.
        let is_charged = slow && (since < at || since == extended_at);
        self.to - since.max(if is_charged { at + LATENCY } else { at })
    }
}

pub struct GraceTracker {
    /// Only a clock that runs by itself can use up a grace.
    is_real_time: bool,
    last: Mutex<Tick>,
}

impl GraceTracker {
    pub fn new(is_real_time: bool) -> Self {
        Self { is_real_time, last: Mutex::default() }
    }

    fn last(&self) -> MutexGuard<'_, Tick> {
        self.last.lock().expect("copying a time does not panic")
    }

    /// The stall that the log does not account for yet, if there is one.
    pub fn stall(&self, now: Time) -> Option<Stall> {
        let from = *self.last();
        (self.is_real_time && now - from.at > LATENCY).then_some(Stall { from, to: now })
    }

    /// Begins a term as leader. The previous leader is known to have been up only until its last
    /// event.
    pub fn resume(&self, last_event: Time) {
        let mut last = self.last();
        *last = Tick { at: last.at.max(last_event), ..Tick::default() };
    }

    /// Records that the writer is running, unless a stall has to be logged first.
    pub fn tick(&self, now: Time) {
        if self.stall(now).is_none() {
            let mut last = self.last();
            last.at = now;
            last.slow = false;
        }
    }

    /// Records a committed batch, which began by giving back any stall before `decided_at`.
    pub fn committed(&self, decided_at: Time, extended: bool, now: Time) {
        let mut last = self.last();
        last.at = decided_at;
        last.slow = now - decided_at > LATENCY;
        if extended {
            last.extended_at = decided_at;
        }
    }
}
