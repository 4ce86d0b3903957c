//! Checks the placement of a container.

use super::{CycleCheck, EventResult};
use crate::checker::Rule;
use crate::checker::model::quantities::fits_within;
use crate::checker::model::{Container, ContainerState, Id};
use crate::cluster::event::ContainerPlaced;

impl<'a> CycleCheck<'a> {
    pub(super) fn check_container_placed(&mut self, placed: &'a ContainerPlaced) -> EventResult {
        let node = self.find_node(&placed.node)?;
        let id = self.find_request(&placed.app, &placed.request)?;
        let mut on_held_room = false;
        let mut claimed_node = None;
        if let Some(granted) = placed.claim {
            let vacated =
                self.find_claim(granted).map(|_| self.model.victims(granted).count() == 0)?;
            let claim = self.end_claim(granted)?;
            if claim.request != id {
                return Err(format!("claim {granted} is for another request"));
            }
            on_held_room = claim.node == node && vacated && !claim.spared;
            claimed_node = Some(claim.node);
        }
        let is_open = self.model.requests[id].may_take_room_on(&self.model.nodes[node]);
        self.findings.require(is_open || claimed_node == Some(node), Rule::Reservation, || {
            format!("{} is reserved for another", placed.node)
        });
        self.check_room(id, node, on_held_room);
        self.check_wanted_there(id, node, placed.claim.is_some());

        let request = &mut self.model.requests[id];
        request.granted += 1;
        if placed.claim.is_none() {
            request.mark_served(self.model.now);
        }
        let container = Container {
            id: &placed.container,
            app: Some(request.app),
            request: Some(id),
            size: request.ask.clone(),
            master: request.spec.master,
            started_at: self.model.now,
            at_stake_since: self.model.now,
            reported: false,
            placed_this_cycle: true,
            state: ContainerState::Running,
            claim: None,
        };
        self.model.add_container(node, container);
        Ok(())
    }

    /// A unit that takes the room held for it is checked against `usage` only, and not `settled`.
    fn check_room(&mut self, request: Id, node: Id, on_held_room: bool) {
        let model = &self.model;
        let findings = &mut self.findings;
        let request = &model.requests[request];
        let node = &model.nodes[node];
        let ask = &request.ask;
        let who = || model.request_label(request);
        if !fits_within(&node.load.usage, ask, &node.capacity) {
            findings.report(Rule::Capacity, format!("{} overfills {}", who(), node.id));
        } else if !on_held_room && !fits_within(&node.load.settled, ask, &node.capacity) {
            findings.report(Rule::HeldRoom, format!("{} takes held room on {}", who(), node.id));
        }
        for queue in model.path(request.app) {
            let fits = queue.has_room(&queue.load.usage, ask)
                && (on_held_room || queue.has_room(&queue.load.settled, ask));
            findings
                .require(fits, Rule::QueueMax, || format!("{} takes {queue} past its max", who()));
        }
    }

    fn check_wanted_there(&mut self, request: Id, node: Id, claimed: bool) {
        let model = &self.model;
        let findings = &mut self.findings;
        let request = &model.requests[request];
        let node = &model.nodes[node];
        let who = || model.request_label(request);
        let spoken_for = if claimed { 0 } else { request.claims };
        findings.require(request.pending() > spoken_for, Rule::Demand, || {
            format!("{} has no unit to place", who())
        });
        let is_let_in = !model.entities[request.app].held
            && !model.is_out_of_slots(request)
            && !model.is_over_master_cap(request);
        findings.require(claimed || is_let_in, Rule::Limit, || format!("{} is held back", who()));
        findings.require(request.may_run_on(node), Rule::Locality, || {
            format!("{} may not run on {}", who(), node.id)
        });
        let relaxed = claimed || model.has_relaxed_to(request, request.level_of(node));
        findings.require(relaxed, Rule::Locality, || {
            format!("{} has not waited long enough to run on {}", who(), node.id)
        });
    }
}
