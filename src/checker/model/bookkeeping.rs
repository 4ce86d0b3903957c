//! Changes the containers and claims of the model, and keeps its loads in step.

use uuid::Uuid;

use super::amounts::add;
use super::{Claim, Container, Id, Load, Reserved, State, World};

impl<'a> World<'a> {
    pub fn add_container(&mut self, node: Id, container: Container<'a>) {
        self.book(node, container.app, &container.size, 1, container.state.stays());
        self.nodes[node].containers.push(container);
    }

    pub fn remove_container(&mut self, node: Id, position: usize) -> Container<'a> {
        let container = self.nodes[node].containers.remove(position);
        self.book(node, container.app, &container.size, -1, -container.state.stays());
        let helps =
            |it: &&mut Reserved| it.ask.iter().zip(&container.size).any(|(a, b)| a.min(b) > &0);
        if let Some(reserved) = self.nodes[node].reserved.as_mut().filter(helps) {
            reserved.progress_at = self.now;
        }
        container
    }

    pub fn set_state(&mut self, node: Id, position: usize, state: State) {
        let container = &mut self.nodes[node].containers[position];
        let change = state.stays() - std::mem::replace(&mut container.state, state).stays();
        let (app, size) = (container.app, container.size.clone());
        self.book(node, app, &size, 0, change);
    }

    pub fn add_claim(&mut self, id: Uuid, claim: Claim) {
        self.hold(claim, 1);
        self.claims.insert(id, claim);
    }

    pub fn remove_claim(&mut self, id: Uuid) {
        if let Some(claim) = self.claims.remove(&id) {
            self.hold(claim, -1);
        }
    }

    fn hold(&mut self, claim: Claim, times: i64) {
        let request = &mut self.requests[claim.request];
        request.claims += times;
        let (app, ask) = (request.app, request.ask.clone());
        self.book(claim.node, Some(app), &ask, 0, times);
    }

    /// Adds `size` so many times to `usage` and to `settled`, on a node and along an app's path.
    fn book(&mut self, node: Id, app: Option<Id>, size: &[i64], usage: i64, settled: i64) {
        let book = |load: &mut Load| {
            add(&mut load.usage, size, usage);
            add(&mut load.settled, size, settled);
        };
        book(&mut self.nodes[node].load);
        let Some(app) = app else { return };
        for depth in 0..self.entities[app].path.len() {
            let entity = self.entities[app].path[depth];
            book(&mut self.entities[entity].load);
        }
    }
}
