//! Applying reservations, and keeping track of how long a request has been passed over.

use super::error::{Applied, ensure, missing};
use crate::cluster::log::event::{ReservationEnded, ReservationMade};
use crate::cluster::log::{Advice, ReservationEnd};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{NodeKey, RequestKey, Reservation};
use crate::cluster::types::Size;

impl Cluster {
    pub(super) fn reservation_made(&mut self, event: &ReservationMade) -> Applied {
        let (request, node) =
            (self.known_request(&event.app, &event.request)?, self.known_node(&event.node)?);
        let (made_at, progress_at) = (self.now, self.now);
        self.insert_reservation(Reservation { request, node, made_at, progress_at, served: false })
    }

    pub(in crate::cluster) fn insert_reservation(&mut self, new: Reservation) -> Applied {
        let earlier = self.nodes[new.node].reserved_for.replace(new.request);
        ensure(earlier.is_none(), "the node is already reserved")?;
        let app = self.apps[self.requests[new.request].app].seq;
        ensure(self.reservations.insert(app, new).is_none(), "the app has a reservation")
    }

    pub(super) fn reservation_ended(&mut self, event: &ReservationEnded) -> Applied {
        let ended = self.reservations.remove(&self.apps[self.known_app(&event.app)?].seq);
        let ended = ended.ok_or_else(|| missing("reservation of", &event.app))?;
        self.nodes[ended.node].reserved_for = None;
        if event.cause == ReservationEnd::NoProgress {
            self.requests[ended.request].waited.lapsed_on.push(event.node.clone());
        }
        Ok(())
    }

    pub(super) fn preemption_advised(&mut self, advice: &Advice) -> Applied {
        let request = self.known_request(&advice.app, &advice.request)?;
        self.requests[request].waited.advised = true;
        Ok(())
    }

    /// A unit was placed or claimed for, and the wait of the next begins.
    pub(super) fn note_served(&mut self, key: RequestKey) {
        if self.requests[key].waited.since.is_none() {
            return;
        }
        let waited = &mut self.requests[key].waited;
        (waited.since, waited.lapsed_on) = (Some(self.now), Vec::new());
        if let Some(reservation) = self.reservation_mut(key) {
            reservation.served = true;
        }
    }

    pub(super) fn note_room_freed(&mut self, node: NodeKey, freed: &Size) {
        let helps = |&key: &RequestKey| !(self.requests[key].ask.kinds & freed.kinds).is_empty();
        let (helped, now) = (self.nodes[node].reserved_for.filter(helps), self.now);
        if let Some(reservation) = helped.and_then(|request| self.reservation_mut(request)) {
            reservation.progress_at = now;
        }
    }

    fn reservation_mut(&mut self, request: RequestKey) -> Option<&mut Reservation> {
        let app = self.apps[self.requests[request].app].seq;
        self.reservations.get_mut(&app).filter(|it| it.request == request)
    }
}
