//! Applies reservations, and tracks how long a request has been blocked.

use super::error::{ApplyResult, ensure, missing};
use crate::cluster::log::event::{ReservationEnded, ReservationMade};
use crate::cluster::log::{Advice, ReservationEnd};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{NodeKey, RequestKey, Reservation};
use crate::cluster::types::Size;

impl Cluster {
    pub(super) fn reservation_made(&mut self, event: &ReservationMade) -> ApplyResult {
        let request = self.require_request(&event.app, &event.request)?;
        self.insert_reservation(Reservation {
            request,
            is_for_gang: !event.members.is_empty(),
            holds: self.require_holds(request, &event.node, &event.members)?,
            made_at: self.now,
            progress_at: self.now,
            served: false,
        })
    }

    pub(in crate::cluster) fn insert_reservation(&mut self, new: Reservation) -> ApplyResult {
        for (node, _) in new.rooms() {
            let earlier = self.nodes[node].reserved_for.replace(new.request);
            ensure(earlier.is_none(), "the node is already reserved")?;
        }
        let app = self.apps[self.requests[new.request].app].seq;
        ensure(self.reservations.insert(app, new).is_none(), "the app has a reservation")
    }

    pub(super) fn reservation_ended(&mut self, event: &ReservationEnded) -> ApplyResult {
        let ended = self.reservations.remove(&self.apps[self.require_app(&event.app)?].seq);
        let ended = ended.ok_or_else(|| missing("reservation of", &event.app))?;
        let has_lapsed = event.cause == ReservationEnd::NoProgress;
        for (key, room) in ended.rooms() {
            let node = &mut self.nodes[key];
            node.reserved_for = None;
            let lacks = |kind| node.load.committed(kind) + room[kind] > node.capacity[kind];
            if has_lapsed && room.positive().any(lacks) {
                let lapsed_on = &mut self.requests[ended.request].waited.lapsed_on;
                *lapsed_on.entry(node.id.clone()).or_default() += 1;
            }
        }
        if has_lapsed {
            self.requests[ended.request].waited.lapses += 1;
        }
        Ok(())
    }

    pub(super) fn preemption_advised(&mut self, advice: &Advice) -> ApplyResult {
        let request = self.require_request(&advice.app, &advice.request)?;
        self.requests[request].waited.advised = true;
        Ok(())
    }

    /// Restarts a blocked request's wait, after one of its units was placed or claimed for.
    pub(super) fn mark_served(&mut self, key: RequestKey) {
        if self.requests[key].waited.since.is_none() {
            return;
        }
        let waited = &mut self.requests[key].waited;
        waited.since = Some(self.now);
        waited.lapses = 0;
        waited.lapsed_on.clear();
        if let Some(reservation) = self.reservation_mut(key) {
            reservation.served = true;
        }
    }

    pub(super) fn note_room_freed(&mut self, node: NodeKey, freed: &Size) {
        let helps =
            |&key: &RequestKey| !(self.ask_of(&self.requests[key]).kinds & freed.kinds).is_empty();
        let helped = self.nodes[node].reserved_for.filter(helps);
        let now = self.now;
        if let Some(reservation) = helped.and_then(|request| self.reservation_mut(request)) {
            reservation.progress_at = now;
        }
    }

    fn reservation_mut(&mut self, request: RequestKey) -> Option<&mut Reservation> {
        let app = self.apps[self.requests[request].app].seq;
        self.reservations.get_mut(&app).filter(|it| it.request == request)
    }
}
