//! When a reservation will fit, and who may use its room until then.

use std::collections::BTreeSet;

use super::quantities::{add, fits_within};
use super::{Container, ContainerState, Id, Model, Node, Request, Reservation};
use crate::cluster::{Role, Time};

/// The reservations in whose free room one request may be placed, by their apps.
pub struct Access(BTreeSet<Id>);

impl Access {
    pub fn includes(&self, node: &Node) -> bool {
        node.reserved_by.is_none_or(|app| self.0.contains(&app))
    }
}

impl Model<'_> {
    fn due_to_end(&self, container: &Container) -> Option<Time> {
        match container.state {
            ContainerState::Stopping { kill_at, .. } => Some(kill_at),
            ContainerState::Killing { .. } => Some(self.now),
            ContainerState::Stuck => None,
            ContainerState::Running | ContainerState::Warned => {
                Some(container.limit_at? + self.entities[container.app?].settings.grace)
            }
        }
    }

    /// The earliest time at which `room` fits on a node, with all that is due to end by then gone.
    pub fn fits_at(&self, node: &Node, room: &[i64]) -> Option<Time> {
        let mut due: Vec<_> =
            node.containers.iter().filter_map(|it| Some((self.due_to_end(it)?, it))).collect();
        due.sort_by_key(|&(at, _)| at);
        let mut due = due.into_iter();
        let mut load = node.load.clone();
        let mut at = self.now;
        while [&load.usage, &load.settled].iter().any(|it| !fits_within(it, room, &node.capacity)) {
            let (ends_at, container) = due.next()?;
            add(&mut load.usage, &container.size, -1);
            add(&mut load.settled, &container.size, -container.state.settled_count());
            at = at.max(ends_at);
        }
        Some(at)
    }

    pub fn start_time(&self, reservation: &Reservation) -> Option<Time> {
        reservation.rooms.iter().try_fold(self.now, |latest, (&node, room)| {
            Some(latest.max(self.fits_at(&self.nodes[node], room)?))
        })
    }

    /// When a unit or a gang that is placed now is due to end.
    fn would_end_at(&self, request: &Request) -> Option<Time> {
        let limit = match request.role {
            Role::Lead => self.parts(request.app).try_fold(request.time_limit?, |longest, id| {
                Some(longest.max(self.requests[id].time_limit?))
            }),
            _ => request.time_limit,
        };
        Some(self.now + limit? + self.entities[request.app].settings.grace)
    }

    /// Of the reservations of `nodes`, the request's own and those that take it as backfill.
    pub fn access<'n>(
        &self,
        request: &Request,
        nodes: impl Iterator<Item = &'n Node<'n>>,
    ) -> Access {
        let ends_at = self.would_end_at(request);
        let mut reservers: BTreeSet<_> = nodes.filter_map(|node| node.reserved_by).collect();
        reservers.retain(|app| {
            let reservation = &self.reservations[app];
            self.is_reserved_for(reservation, request)
                || ends_at.is_some_and(|end| self.start_time(reservation) >= Some(end))
        });
        Access(reservers)
    }
}
