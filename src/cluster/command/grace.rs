//! Extends the grace of warnings by the time during which a node could not be told of them.

use super::transaction::Transaction;
use crate::cluster::log::event::{ContainerRef, Event, GraceExtended};
use crate::cluster::state::ActiveWarning;
use crate::cluster::types::{Span, Time};

impl Transaction<'_> {
    /// Moves the deadline of each warning later. `lost` is given the time at which the warning was
    /// made or last extended, and returns how much of the grace has been lost since.
    pub fn extend_grace(&mut self, lost: impl Fn(Time) -> Span) {
        let warnings: Vec<_> = self.preemption_warnings().chain(self.stop_warnings()).collect();
        for ActiveWarning { node, container, warned_at, kill_at } in warnings {
            let lost = lost(warned_at);
            if lost > Span::ZERO {
                let ContainerRef { container, node, app } = self.container_ref(node, container);
                let kill_at = kill_at + lost;
                self.record(Event::GraceExtended(GraceExtended { container, node, app, kill_at }));
            }
        }
    }
}
