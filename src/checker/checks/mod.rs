//! Steps through the events of a cycle, and checks that each is legal.
//!
//! This file hands each event to a method in the file for its subject. The method reports any
//! violation, and then applies the event to the model.

mod claims;
mod expiry;
mod findings;
mod kills;
mod placement;
mod reservations;
mod stops;

use uuid::Uuid;

use self::findings::Findings;
use super::model::equivalence::Representative;
use super::model::{Claim, Hold, Id, Model};
use super::violation::Violation;
use crate::checker::Rule;
use crate::cluster::event::{Member, StarvationChanged};
use crate::cluster::{Clocks, Cluster, Event, Seq, Time, expiry_len};

pub struct CycleCheck<'a> {
    pub model: Model<'a>,
    /// The events that are still to be checked.
    pub remaining: &'a [Event],
    pub findings: Findings,
}

/// An error says why an event cannot be applied to the model at all.
pub type EventResult<T = ()> = Result<T, String>;

impl<'a> CycleCheck<'a> {
    pub fn new(
        before: &'a Cluster,
        apps: &[Representative],
        now: Time,
        events: &'a [Event],
    ) -> Self {
        let findings = Findings { seq: before.seq, violations: Vec::new() };
        Self { model: Model::read(before, apps, now.max(before.now)), remaining: events, findings }
    }

    /// Checks the events of the Expire step, then computes the shares and updates the clocks.
    pub fn expire(&mut self) {
        for _ in 0..expiry_len(self.remaining) {
            self.check_next(Self::check_expiry_event);
        }
        self.model.compute_shares();
        self.model.update_clocks();
    }

    /// Checks the next event, with the warnings of a claim or the placements of a gang.
    pub fn step(&mut self) {
        self.check_next(Self::check_later_event);
    }

    /// Checks the remaining events and the state that they leave.
    pub fn finish(mut self) -> Vec<Violation> {
        while !self.remaining.is_empty() {
            self.step();
        }
        self.check_claims_and_warnings();
        self.model.update_clocks();
        for entity in &self.model.entities {
            self.findings.require(entity.logged == entity.clocks, Rule::Clock, || {
                format!("{entity} has {:?} and should have {:?}", entity.logged, entity.clocks)
            });
        }
        self.findings.violations
    }

    fn check_next(&mut self, check: impl FnOnce(&mut Self, &'a Event) -> EventResult) {
        let Some((event, rest)) = self.remaining.split_first() else { return };
        let seq = self.findings.seq + 1;
        let before = rest.len();
        self.remaining = rest;
        self.findings.seq = seq;
        if let Err(why) = check(self, event) {
            self.findings.report(Rule::Sequence, format!("{}: {why}", event.kind()));
        }
        self.findings.seq = seq + (before - self.remaining.len()) as Seq;
    }

    fn check_expiry_event(&mut self, event: &'a Event) -> EventResult {
        match event {
            Event::ContainerEnded(ended) => self.check_container_ended(ended),
            Event::ContainerStuck(stuck) => self.check_container_stuck(stuck),
            Event::NodeRemoved(removed) => self.check_node_removed(&removed.node),
            Event::AppFinished(finished) => self.check_app_finished(finished),
            Event::DependencyMet(met) => self.check_dependency_met(met),
            Event::AppAdmitted(admitted) => self.check_app_admitted(&admitted.app),
            Event::QueueRemoved(removed) => self.check_queue_removed(&removed.queue),
            Event::DrainWarned(warned) => self.check_drain_warned(warned),
            Event::StopWarned(warned) => self.check_stop_warned(warned),
            Event::KillOrdered(kill) => self.check_stop_kill(kill),
            _ => self.check_later_event(event),
        }
    }

    fn check_later_event(&mut self, event: &'a Event) -> EventResult {
        match event {
            Event::ContainerPlaced(placed) => self.check_container_placed(placed),
            Event::GangStarted(started) => self.check_gang_started(started),
            Event::ClaimMade(made) => self.check_claim_made(made),
            Event::VictimSpared(spared) => self.check_victim_spared(spared),
            Event::ClaimDropped(dropped) => self.end_claim(dropped.claim).map(drop),
            Event::ClaimDue(due) => self.check_claim_due(due.claim),
            Event::KillOrdered(kill) => self.check_kill_ordered(kill),
            Event::StarvationChanged(changed) => self.note_logged_clocks(changed),
            Event::ReservationMade(made) => self.check_reservation_made(made),
            Event::ReservationEnded(ended) => self.check_reservation_ended(ended),
            Event::PreemptionAdvised(_) if self.model.config.preemption.observe_only => Ok(()),
            _ if event.is_about_blocking() => Ok(()),
            Event::PlanMade(_) if self.remaining.is_empty() => Ok(()),
            _ => Err("it has no place at this point of a cycle".into()),
        }
    }

    fn note_logged_clocks(&mut self, changed: &StarvationChanged) -> EventResult {
        let entity = self.find_entity(&changed.queue, changed.app.as_deref())?;
        self.model.entities[entity].logged =
            Clocks { fair_share: changed.fair_share, min_share: changed.min_share };
        Ok(())
    }
}

/// These find the items that events name.
impl CycleCheck<'_> {
    pub fn find_node(&self, id: &str) -> EventResult<Id> {
        let node = self.model.lookup.nodes.get(id).filter(|&&node| self.model.nodes[node].live);
        node.copied().ok_or_else(|| format!("there is no node {id}"))
    }

    pub fn find_container(&self, node: &str, id: &str) -> EventResult<(Id, usize)> {
        let key = self.find_node(node)?;
        let position = self.model.nodes[key].containers.iter().position(|c| **c.id == *id);
        Ok((key, position.ok_or_else(|| format!("there is no container {id} on {node}"))?))
    }

    pub fn find_request(&self, app: &str, id: &str) -> EventResult<Id> {
        self.model.request_named(app, id).ok_or_else(|| format!("there is no request {app}/{id}"))
    }

    pub fn find_entity(&self, queue: &str, app: Option<&str>) -> EventResult<Id> {
        let found = match app {
            Some(app) => self.model.app_named(app),
            None => self.model.lookup.queues.get(queue).copied(),
        };
        found.ok_or_else(|| format!("there is no queue or app {}", app.unwrap_or(queue)))
    }

    fn find_claim(&self, id: Uuid) -> EventResult<&Claim> {
        self.model.claims.get(&id).ok_or_else(|| format!("there is no claim {id}"))
    }

    /// The units of a claim or a reservation: the `members` of a gang, or else one on `node`.
    pub fn find_holds(
        &self,
        request: Id,
        node: &str,
        members: &[Member],
    ) -> EventResult<Vec<Hold>> {
        let Some(first) = members.first() else {
            return Ok(vec![Hold { request, node: self.find_node(node)? }]);
        };
        if *first.node != *node {
            return Err(format!("its first member is not on {node}"));
        }
        let app = self.model.entities[self.model.requests[request].app].to_string();
        members.iter().map(|it| self.find_hold(&app, &it.request, &it.node)).collect()
    }

    pub fn find_hold(&self, app: &str, request: &str, node: &str) -> EventResult<Hold> {
        Ok(Hold { request: self.find_request(app, request)?, node: self.find_node(node)? })
    }
}
