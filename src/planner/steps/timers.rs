//! Keeping the starvation clocks of a cluster in which another scheduler decides.

use super::finish::log_clocks;
use crate::cluster::event::StarvationChanged;
use crate::cluster::{Clocks, Event, Journal};
use crate::planner::policy::starvation::Look;

/// The part of a cycle that decides nothing.
pub fn keep_clocks(journal: &mut Journal) {
    let look = Look::first(journal, journal.now);
    log_clocks(journal, &look);
}

/// For after a time in which nobody looked, when any entity may have had its share.
pub fn stop_clocks(journal: &mut Journal) {
    for &entity in Look::first(journal, journal.now).entities() {
        if journal.clocks(entity) != Clocks::default() {
            let (queue, app) = journal.names(entity);
            let stopped = StarvationChanged { queue, app, fair_share: None, min_share: None };
            journal.record(Event::StarvationChanged(stopped));
        }
    }
}
