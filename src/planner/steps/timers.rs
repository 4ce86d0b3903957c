//! Logging the starvation clocks.

use crate::cluster::event::StarvationChanged;
use crate::cluster::{Clocks, Event, Transaction};
use crate::planner::policy::starvation::StarvationTimers;

/// Reads the clocks again, and logs those that differ from the state's.
pub fn log_clocks(tx: &mut Transaction, timers: &StarvationTimers) {
    let placed = tx.events.iter().filter_map(|event| match event {
        Event::ContainerPlaced(placed) => tx.app_key(&placed.app),
        _ => None,
    });
    for (entity, Clocks { fair_share, min_share }) in timers.changes(tx, placed) {
        let (queue, app) = tx.names(entity);
        tx.record(Event::StarvationChanged(StarvationChanged {
            queue,
            app,
            fair_share,
            min_share,
        }));
    }
}

/// Runs only the part of a cycle that keeps time, for a cluster in which another scheduler decides.
pub fn keep_clocks(tx: &mut Transaction) {
    let timers = StarvationTimers::read_all(tx, tx.now);
    log_clocks(tx, &timers);
}

/// Stops every clock. After a gap in what is known of a cluster, anyone may have had its share.
pub fn stop_clocks(tx: &mut Transaction) {
    for &entity in StarvationTimers::read_all(tx, tx.now).entities() {
        if tx.clocks(entity) != Clocks::default() {
            let (queue, app) = tx.names(entity);
            let stopped = StarvationChanged { queue, app, fair_share: None, min_share: None };
            tx.record(Event::StarvationChanged(stopped));
        }
    }
}
