//! Changes the containers and claims of the model, and keeps its loads in step.

use uuid::Uuid;

use super::quantities::add;
use super::{Claim, Container, ContainerState, Id, Load, Model, Reservation};

impl<'a> Model<'a> {
    pub fn add_container(&mut self, node: Id, container: Container<'a>) {
        self.add_to_loads(node, container.app, &container.size, 1, container.state.settled_count());
        self.take_slots(container.app, 1);
        self.nodes[node].containers.push(container);
    }

    pub fn remove_container(&mut self, node: Id, position: usize) -> Container<'a> {
        let container = self.nodes[node].containers.remove(position);
        self.add_to_loads(
            node,
            container.app,
            &container.size,
            -1,
            -container.state.settled_count(),
        );
        self.take_slots(container.app, -1);
        let helps =
            |it: &&mut Reservation| it.ask.iter().zip(&container.size).any(|(a, b)| a.min(b) > &0);
        if let Some(reserved) = self.nodes[node].reserved.as_mut().filter(helps) {
            reserved.progress_at = self.now;
        }
        container
    }

    pub fn set_state(&mut self, node: Id, position: usize, state: ContainerState) {
        let container = &mut self.nodes[node].containers[position];
        let change =
            state.settled_count() - std::mem::replace(&mut container.state, state).settled_count();
        let app = container.app;
        let size = container.size.clone();
        self.add_to_loads(node, app, &size, 0, change);
    }

    pub fn add_claim(&mut self, id: Uuid, claim: Claim) {
        self.add_held_room(claim, 1);
        self.claims.insert(id, claim);
    }

    pub fn remove_claim(&mut self, id: Uuid) {
        if let Some(claim) = self.claims.remove(&id) {
            self.add_held_room(claim, -1);
        }
    }

    fn add_held_room(&mut self, claim: Claim, times: i64) {
        let request = &mut self.requests[claim.request];
        request.claims += times;
        let app = request.app;
        let ask = request.ask.clone();
        self.add_to_loads(claim.node, Some(app), &ask, 0, times);
        self.take_slots(Some(app), times);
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
