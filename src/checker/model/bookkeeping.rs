//! Changes the containers, claims and reservations of the model, and keeps its loads in step.

use uuid::Uuid;

use super::quantities::add;
use super::{Claim, Container, ContainerState, Id, Load, Model, Reservation};

impl<'a> Model<'a> {
    pub fn add_container(&mut self, container: Container<'a>) {
        self.count_container(&container, 1);
        if let Some(claim) = container.claim.and_then(|id| self.claims.get_mut(&id)) {
            claim.victim_nodes.insert(container.node);
        }
        self.nodes[container.node].containers.push(container);
    }

    pub fn remove_container(&mut self, node: Id, position: usize) -> Container<'a> {
        let container = self.nodes[node].containers.remove(position);
        self.count_container(&container, -1);
        let reserver = self.nodes[node].reserved_by;
        if let Some(reservation) = reserver.and_then(|app| self.reservations.get_mut(&app)) {
            let ask = &self.requests[reservation.request].ask;
            if ask.iter().zip(&container.size).any(|(&wanted, &freed)| wanted.min(freed) > 0) {
                reservation.progress_at = self.now;
            }
        }
        container
    }

    fn count_container(&mut self, container: &Container, times: i64) {
        let settled = times * container.state.settled_count();
        self.add_to_loads(container.node, container.app, &container.size, times, settled);
        self.take_slots(container.app, times);
        let Some(app) = container.app else { return };
        if let Some(gang) = self.entities[app].gang.as_mut().filter(|_| container.is_of_gang) {
            gang.containers += times;
            gang.staying += settled;
        }
        if !self.entities[app].finished {
            let (leaf, priority) = (self.leaf(app), self.entities[app].priority);
            let counts = &mut self.entities[leaf].containers_by_priority;
            *counts.entry(priority).or_default() += times;
            if counts[&priority] == 0 {
                counts.remove(&priority);
            }
        }
    }

    pub fn set_state(&mut self, node: Id, position: usize, state: ContainerState) {
        let container = &mut self.nodes[node].containers[position];
        let change =
            state.settled_count() - std::mem::replace(&mut container.state, state).settled_count();
        if let Some(gang) = container.gang_app().and_then(|app| self.entities[app].gang.as_mut()) {
            gang.staying += change;
        }
        let app = container.app;
        let size = container.size.clone();
        self.add_to_loads(node, app, &size, 0, change);
    }

    pub fn add_claim(&mut self, id: Uuid, claim: Claim) {
        self.add_held_room(&claim, 1);
        self.claims.insert(id, claim);
    }

    pub fn remove_claim(&mut self, id: Uuid) -> Option<Claim> {
        self.claims.remove(&id).inspect(|claim| self.add_held_room(claim, -1))
    }

    fn add_held_room(&mut self, claim: &Claim, times: i64) {
        for hold in &claim.holds {
            let request = &mut self.requests[hold.request];
            request.claims += times;
            let (app, unit) = (request.app, request.unit.clone());
            self.add_to_loads(hold.node, Some(app), &unit, 0, times);
            self.take_slots(Some(app), times);
            self.nodes[hold.node].held_slots += times;
        }
    }

    pub fn add_reservation(&mut self, reservation: Reservation) {
        let app = self.requests[reservation.request].app;
        self.remove_reservation(app);
        reservation.rooms.keys().for_each(|&node| self.nodes[node].reserved_by = Some(app));
        self.reservations.insert(app, reservation);
    }

    pub fn remove_reservation(&mut self, app: Id) -> Option<Reservation> {
        let reservation = self.reservations.remove(&app)?;
        reservation.rooms.keys().for_each(|&node| self.nodes[node].reserved_by = None);
        Some(reservation)
    }

    fn take_slots(&mut self, app: Option<Id>, slots: i64) {
        self.slots_taken += slots;
        for entity in app.map(|app| self.entities[app].path.clone()).unwrap_or_default() {
            self.entities[entity].slots_taken += slots;
        }
    }

    /// Adds `size` so many times to `usage` and to `settled`, on a node and along an app's path.
    fn add_to_loads(&mut self, node: Id, app: Option<Id>, size: &[i64], usage: i64, settled: i64) {
        let add_to_loads = |load: &mut Load| {
            add(&mut load.usage, size, usage);
            add(&mut load.settled, size, settled);
        };
        add_to_loads(&mut self.nodes[node].load);
        let Some(app) = app else { return };
        for depth in 0..self.entities[app].path.len() {
            let entity = self.entities[app].path[depth];
            add_to_loads(&mut self.entities[entity].load);
        }
    }
}
