//! Follows who has reserved each node, to tell which placements are backfill.

use foldhash::HashMap;

use crate::cluster::Name;
use crate::cluster::event::{ContainerPlaced, ReservationMade};

#[derive(Default)]
pub struct ReservedNodes {
    /// The app that has reserved each node, and its request unless the reservation is a gang's.
    reservers: HashMap<Name, (Name, Option<Name>)>,
    nodes_by_app: HashMap<Name, Vec<Name>>,
}

impl ReservedNodes {
    pub fn reserve(&mut self, made: &ReservationMade) {
        let nodes = made.members.iter().map(|member| &member.node).chain([&made.node]);
        let reserver = (made.app.clone(), made.members.is_empty().then(|| made.request.clone()));
        self.reservers.extend(nodes.clone().map(|node| (node.clone(), reserver.clone())));
        self.nodes_by_app.insert(made.app.clone(), nodes.cloned().collect());
    }

    pub fn release(&mut self, app: &Name) {
        for node in self.nodes_by_app.remove(app).unwrap_or_default() {
            self.reservers.remove(&node);
        }
    }

    pub fn is_backfill(&self, placed: &ContainerPlaced) -> bool {
        let is_anothers = |(app, request): &(Name, Option<Name>)| {
            *app != placed.app || request.as_ref().is_some_and(|it| *it != placed.request)
        };
        placed.claim.is_none() && self.reservers.get(&placed.node).is_some_and(is_anothers)
    }
}
