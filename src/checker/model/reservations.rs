//! The rules on reservations.

use super::quantities::{Quantities, fits_within};
use super::starvation::has_elapsed;
use super::{Model, Node, Request, Reservation};
use crate::cluster::{Rules, Span};

impl Request<'_> {
    pub fn may_take_room_on(&self, node: &Node) -> bool {
        node.reserved.as_ref().is_none_or(|it| (it.app, it.request) == (self.app_id, self.id))
    }

    pub fn lacking_on(&self, node: &Node) -> Quantities {
        let lacks = |(resource, &ask): (usize, &i64)| match ask {
            0 => 0,
            _ => (node.load.settled[resource] + ask - node.capacity[resource]).max(0),
        };
        self.ask.iter().enumerate().map(lacks).collect()
    }

    pub fn could_reserve(&self, node: &Node) -> bool {
        let holds = self.ask.iter().zip(&node.capacity).all(|(ask, all)| ask <= all);
        holds && self.may_run_on(node)
    }
}

impl Model<'_> {
    pub fn reservations(&self) -> impl Iterator<Item = &Reservation<'_>> {
        self.nodes.iter().filter_map(|node| node.reserved.as_ref())
    }

    pub fn most_reservations(&self) -> usize {
        1.max(self.live_nodes().count() / 10)
    }

    /// Whether a claim with no victims may take the room on a node, which may be reserved.
    pub fn yields_room(&self, node: &Node, request: &Request) -> bool {
        request.may_take_room_on(node)
            || node.reserved.as_ref().is_some_and(|reserved| {
                let branch = self.branch(request.app, reserved.leaf);
                branch.len() > 1 && self.cause(request, branch).is_some()
            })
    }

    pub fn has_lapsed(&self, node: &Node, reserved: &Reservation) -> bool {
        let least = if self.lookup.cluster.rules == Rules::First { 0 } else { 1_000 };
        let doubled =
            |first: Span| Span::from_millis(first.millis().max(least) << reserved.lapses.min(12));
        let fits = |held| fits_within(held, &reserved.ask, &node.capacity);
        has_elapsed(self.config.reservation_timeout.0.map(doubled), reserved.progress_at, self.now)
            && !(fits(&node.load.usage) && fits(&node.load.settled))
    }

    /// Whether a request may reserve a node. The choice of node, and whether the request could find
    /// victims instead, are not checked here.
    pub fn may_reserve(&self, request: &Request) -> bool {
        let since = request.blocked_since.unwrap_or(self.now);
        has_elapsed(self.config.reserve_after.0, since, self.now)
            && request.pending() > request.claims
            && self.fits_every_max(request)
            && self.reservations().count() < self.most_reservations()
            && self.reservations().all(|other| other.app != request.app_id)
    }
}
