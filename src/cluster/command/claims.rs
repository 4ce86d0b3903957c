//! Logs the end of a claim or of a reservation.

use super::transaction::Transaction;
use crate::cluster::log::event::{ClaimDropped, Event, ReservationEnded, VictimSpared};
use crate::cluster::log::{DropCause, Outcome, ReservationEnd};
use crate::cluster::state::model::{AppKey, Claim};

impl Transaction<'_> {
    pub fn spare_victims(&mut self, claim: &Claim, cause: DropCause) {
        for id in &claim.preemptions {
            let record = &self.preemptions[id];
            if record.outcome == Outcome::Warned {
                self.record(Event::VictimSpared(VictimSpared {
                    preemption: *id,
                    container: record.victim.container.clone(),
                    node: record.node.clone(),
                    app: record.victim.app.clone(),
                    cause,
                }));
            }
        }
    }

    pub fn drop_claim(&mut self, claim: &Claim, cause: DropCause) {
        self.spare_victims(claim, cause);
        self.record(Event::ClaimDropped(ClaimDropped {
            claim: claim.id,
            node: self.nodes[claim.node()].id.clone(),
            app: self.apps[claim.app].id.clone(),
            cause,
        }));
    }

    /// Ends the app's reservation, if it has one.
    pub fn end_reservation(&mut self, app: AppKey, cause: ReservationEnd) {
        let Some(reservation) = self.reservations.get(&self.apps[app].seq) else { return };
        let request = &self.requests[reservation.request];
        self.record(Event::ReservationEnded(ReservationEnded {
            node: self.nodes[reservation.node()].id.clone(),
            app: self.apps[request.app].id.clone(),
            request: request.id.clone(),
            cause,
        }));
    }
}
