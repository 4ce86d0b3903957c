//! The rules on reservations.

use std::collections::BTreeMap;

use super::quantities::{Quantities, fits_within};
use super::starvation::has_elapsed;
use super::{Hold, Id, Model, Node, Request};
use crate::cluster::{ReasonKind, Role, Rules, Span, Time};

#[derive(Clone)]
pub struct Reservation {
    /// The request of its unit, or the lead of its gang.
    pub request: Id,
    pub is_for_gang: bool,
    pub holds: Vec<Hold>,
    /// The sum of the asks on each of its nodes.
    pub rooms: BTreeMap<Id, Quantities>,
    pub progress_at: Time,
}

impl Node<'_> {
    pub fn has_room(&self, room: &[i64]) -> bool {
        fits_within(&self.load.usage, room, &self.capacity)
            && fits_within(&self.load.settled, room, &self.capacity)
    }

    pub fn could_hold(&self, room: &[i64]) -> bool {
        room.iter().zip(&self.capacity).all(|(ask, all)| ask <= all)
    }

    pub fn lacking(&self, room: &[i64]) -> Quantities {
        let lacks = |(resource, &ask): (usize, &i64)| match ask {
            0 => 0,
            _ => (self.load.settled[resource] + ask - self.capacity[resource]).max(0),
        };
        room.iter().enumerate().map(lacks).collect()
    }
}

impl Model<'_> {
    pub fn reservation_of(&self, holds: Vec<Hold>, request: Id, is_for_gang: bool) -> Reservation {
        let rooms = self.rooms(&holds);
        Reservation { request, is_for_gang, holds, rooms, progress_at: self.now }
    }

    pub fn may_displace(&self, lead: &Request, other: &Reservation) -> bool {
        let since = |request: &Request| request.blocked_since.unwrap_or(self.now);
        !other.is_for_gang && since(lead) < since(&self.requests[other.request])
    }

    /// Whether these reservations together keep to the tenth of the nodes.
    pub fn is_within_tenth<'r>(&self, all: impl Iterator<Item = &'r Reservation>) -> bool {
        let (mut nodes, mut exempt) = (0, 0);
        for reservation in all {
            nodes += reservation.rooms.len();
            exempt = exempt.max(reservation.rooms.len() * usize::from(reservation.is_for_gang));
        }
        nodes - exempt <= 1.max(self.live_nodes().count() / 10)
    }

    /// A gang may also use what its app reserved before it had one.
    pub fn is_reserved_for(&self, reservation: &Reservation, request: &Request) -> bool {
        reservation.request == request.position
            || (request.role == Role::Lead && self.requests[reservation.request].app == request.app)
    }

    /// Whether a claim with no victim on a node may take the room there, which may be reserved.
    pub fn yields_room(&self, node: &Node, request: &Request) -> bool {
        node.reserved_by.is_none_or(|reserver| {
            let is_from_outside = self.branch(request.app, reserver).len() > 1;
            let gives_way = |(_, kind)| is_from_outside || kind == ReasonKind::Priority;
            self.is_reserved_for(&self.reservations[&reserver], request)
                || (self.cause_against(request, reserver).is_some_and(gives_way)
                    && !self.is_closed(node, request))
        })
    }

    /// Whether a gang's reservation keeps a claim off a node, whatever its victims.
    pub fn is_closed(&self, node: &Node, request: &Request) -> bool {
        node.reserved_by.filter(|&reserver| reserver != request.app).is_some_and(|reserver| {
            let holder = &self.requests[self.reservations[&reserver].request];
            let is_open = match *self.branch(reserver, request.app) {
                [top, _, ..] => {
                    self.entities[top].fair.is_exceeded(&holder.ask)
                        || self.is_covered(request, self.branch(request.app, reserver), false)
                }
                _ => {
                    matches!(self.cause_against(request, reserver), Some((_, ReasonKind::Priority)))
                }
            };
            holder.role == Role::Lead && !is_open
        })
    }

    /// Whether nothing has ended for its timeout, and it does not fit yet.
    pub fn is_stalled(&self, reservation: &Reservation) -> bool {
        let least = if self.lookup.cluster.rules == Rules::First { 0 } else { 1_000 };
        let lapses = self.requests[reservation.request].lapses.min(12);
        let doubled = |first: Span| Span::from_millis(first.millis().max(least) << lapses);
        let timeout = self.config.reservation_timeout.0.map(doubled);
        has_elapsed(timeout, reservation.progress_at, self.now)
            && reservation.rooms.iter().any(|(&node, room)| !self.nodes[node].has_room(room))
    }

    /// Whether its nodes could hold its units when empty.
    pub fn has_usable_nodes(&self, reservation: &Reservation) -> bool {
        self.may_run_together(&reservation.holds)
            && reservation.rooms.iter().all(|(&node, room)| self.nodes[node].could_hold(room))
    }

    /// Whether it is a request's time to reserve. Whether it could find victims instead is not
    /// checked here.
    pub fn is_due_to_reserve(&self, request: &Request) -> bool {
        let since = request.blocked_since.unwrap_or(self.now);
        has_elapsed(self.config.reserve_after.0, since, self.now)
            && request.is_open()
            && self.fits_every_max(request)
            && !self.reservations.contains_key(&request.app)
    }

    /// Whether a reservation may be made. The choice of nodes is not checked here.
    pub fn may_reserve(&self, new: &Reservation) -> bool {
        new.rooms.keys().all(|&node| self.nodes[node].reserved_by.is_none())
            && self.may_reserve_if_free(new)
    }

    pub fn may_reserve_if_free(&self, new: &Reservation) -> bool {
        self.is_due_to_reserve(&self.requests[new.request])
            && self.has_usable_nodes(new)
            && self.is_within_tenth(self.reservations.values().chain([new]))
    }
}
