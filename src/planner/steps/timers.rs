//! Keeping the starvation clocks of a cluster in which another scheduler decides.

use super::finish::log_clocks;
use crate::cluster::event::StarvationChanged;
use crate::cluster::{Clocks, Event, Transaction};
use crate::planner::policy::starvation::StarvationTimers;

/// The part of a cycle that decides nothing.
pub fn keep_clocks(tx: &mut Transaction) {
    let timers = StarvationTimers::first(tx, tx.now);
    log_clocks(tx, &timers);
}

/// For after a time in which nobody looked, when any entity may have had its share.
pub fn stop_clocks(tx: &mut Transaction) {
    for &entity in StarvationTimers::first(tx, tx.now).entities() {
        if tx.clocks(entity) != Clocks::default() {
            let (queue, app) = tx.names(entity);
            let stopped = StarvationChanged { queue, app, fair_share: None, min_share: None };
            tx.record(Event::StarvationChanged(stopped));
        }
    }
}
