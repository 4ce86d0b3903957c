//! When the service runs a cycle by itself.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{Interval, MissedTickBehavior};

use crate::cluster::{Cluster, Time};
use crate::planner::Planner;

pub struct CycleTimer {
    ticks: Interval,
    /// The planner's work for a cycle that is due.
    preparing: Option<JoinHandle<()>>,
    /// How many of the writes that came during the last cycle have yet to be taken. They go before
    /// the next, or their nodes would seem silent.
    writes_first: usize,
}

impl CycleTimer {
    pub fn new(period: Duration, first_after: Duration) -> Self {
        let mut ticks = ticks(period);
        ticks.reset_after(first_after);
        Self { ticks, preparing: None, writes_first: 0 }
    }

    /// Waits until a cycle is due and the planner has prepared for it, which holds up no write. The
    /// wait may be cancelled and begun again.
    pub async fn due(
        &mut self,
        planner: &Arc<Mutex<Planner>>,
        state: impl FnOnce() -> (Cluster, Time),
    ) {
        if self.writes_first > 0 {
            return std::future::pending().await;
        }
        if self.preparing.is_none() {
            self.ticks.tick().await;
        }
        let preparing = self.preparing.get_or_insert_with(|| {
            let (planner, (cluster, now)) = (planner.clone(), state());
            tokio::task::spawn_blocking(move || planner.blocking_lock().prepare(&cluster, now))
        });
        // If it panicked, the cycle will too, and is dealt with there.
        _ = preparing.await;
        self.preparing = None;
    }

    pub fn note_writes(&mut self, taken: usize) {
        self.writes_first = self.writes_first.saturating_sub(taken);
    }

    pub fn note_cycle(&mut self, took: Duration, has_work_left: bool, writes_waiting: usize) {
        self.writes_first = writes_waiting;
        // Without a pause, only one batch of writes would get through between two cycles.
        let period = self.ticks.period();
        if has_work_left || took > period / 2 {
            self.ticks.reset_after(took.min(period) / 2);
        }
    }
}

/// A tick that was missed is not made up for.
pub fn ticks(period: Duration) -> Interval {
    let mut ticks = tokio::time::interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks
}
