//! Stepping through the events of a cycle.

mod claims;
mod drain;
mod expiry;
mod findings;
mod kills;
mod placement;
mod reservations;

use uuid::Uuid;

use self::findings::Findings;
use super::model::equivalence::Delegate;
use super::model::{Claim, Id, World};
use super::violation::Violation;
use crate::checker::Rule;
use crate::cluster::event::StarvationChanged;
use crate::cluster::{Clocks, Cluster, Event, Seq, Time, expiry_len};

pub struct Audit<'a> {
    pub world: World<'a>,
    /// The events still to be judged.
    pub rest: &'a [Event],
    pub findings: Findings,
}

/// An error says why an event cannot be followed at all.
pub type Followed<T = ()> = Result<T, String>;

impl<'a> Audit<'a> {
    pub fn new(before: &'a Cluster, apps: &[Delegate], now: Time, events: &'a [Event]) -> Self {
        let findings = Findings { seq: before.seq, violations: Vec::new() };
        Self { world: World::read(before, apps, now.max(before.now)), rest: events, findings }
    }

    /// Judges the events of Expire, then divides the cluster and takes the first look at clocks.
    pub fn expire(&mut self) {
        for _ in 0..expiry_len(self.rest) {
            self.follow(Self::expiry);
        }
        self.world.divide();
        self.world.look_at_clocks();
    }

    /// Judges the next event, or a claim with its warnings.
    pub fn step(&mut self) {
        self.follow(Self::decision);
    }

    /// Judges the remaining events and the state that they leave.
    pub fn finish(mut self) -> Vec<Violation> {
        while !self.rest.is_empty() {
            self.step();
        }
        self.check_claims_and_warnings();
        self.world.look_at_clocks();
        for entity in &self.world.entities {
            self.findings.require(entity.logged == entity.clocks, Rule::Clock, || {
                format!("{entity} has {:?} and should have {:?}", entity.logged, entity.clocks)
            });
        }
        self.findings.violations
    }

    fn follow(&mut self, judge: impl FnOnce(&mut Self, &'a Event) -> Followed) {
        let Some((event, rest)) = self.rest.split_first() else { return };
        let (seq, before) = (self.findings.seq + 1, rest.len());
        (self.rest, self.findings.seq) = (rest, seq);
        if let Err(why) = judge(self, event) {
            self.findings.report(Rule::Sequence, format!("{}: {why}", event.kind()));
        }
        self.findings.seq = seq + (before - self.rest.len()) as Seq;
    }

    fn expiry(&mut self, event: &'a Event) -> Followed {
        match event {
            Event::ContainerEnded(ended) => self.given_up(ended),
            Event::ContainerStuck(stuck) => self.stuck(stuck),
            Event::NodeRemoved(removed) => self.node_removed(&removed.node),
            Event::AppFinished(finished) => self.app_done(&finished.app),
            Event::AppAdmitted(admitted) => self.admitted(&admitted.app),
            Event::QueueRemoved(removed) => self.queue_removed(&removed.queue),
            Event::DrainWarned(warned) => self.drain_warned(warned),
            Event::KillOrdered(kill) => self.drain_killed(kill),
            _ => self.decision(event),
        }
    }

    fn decision(&mut self, event: &'a Event) -> Followed {
        match event {
            Event::ContainerPlaced(placed) => self.placed(placed),
            Event::ClaimMade(made) => self.claimed(made),
            Event::VictimSpared(spared) => self.spared(spared),
            Event::ClaimDropped(dropped) => self.end_claim(dropped.claim).map(drop),
            Event::ClaimDue(due) => self.due(due.claim),
            Event::KillOrdered(kill) => self.killed(kill),
            Event::StarvationChanged(changed) => self.clocks_logged(changed),
            Event::ReservationMade(made) => self.reserved(made),
            Event::ReservationEnded(ended) => self.unreserved(ended),
            Event::PreemptionAdvised(_) if self.world.config.preemption.observe_only => Ok(()),
            Event::RequestBlocked(_) | Event::RequestUnblocked(_) => Ok(()),
            Event::PlanMade(_) if self.rest.is_empty() => Ok(()),
            _ => Err("it has no place at this point of a cycle".into()),
        }
    }

    fn clocks_logged(&mut self, changed: &StarvationChanged) -> Followed {
        let entity = self.entity(&changed.queue, changed.app.as_deref())?;
        self.world.entities[entity].logged =
            Clocks { fair_share: changed.fair_share, min_share: changed.min_share };
        Ok(())
    }
}

/// Finding what events name.
impl Audit<'_> {
    pub fn node(&self, id: &str) -> Followed<Id> {
        let node = self.world.ids.nodes.get(id).filter(|&&node| self.world.nodes[node].live);
        node.copied().ok_or_else(|| format!("there is no node {id}"))
    }

    pub fn container(&self, node: &str, id: &str) -> Followed<(Id, usize)> {
        let key = self.node(node)?;
        let position = self.world.nodes[key].containers.iter().position(|c| **c.id == *id);
        Ok((key, position.ok_or_else(|| format!("there is no container {id} on {node}"))?))
    }

    pub fn request(&self, app: &str, id: &str) -> Followed<Id> {
        self.world.request_named(app, id).ok_or_else(|| format!("there is no request {app}/{id}"))
    }

    pub fn entity(&self, queue: &str, app: Option<&str>) -> Followed<Id> {
        let found = match app {
            Some(app) => self.world.app_named(app),
            None => self.world.ids.queues.get(queue).copied(),
        };
        found.ok_or_else(|| format!("there is no queue or app {}", app.unwrap_or(queue)))
    }

    fn claim(&self, id: Uuid) -> Followed<Claim> {
        self.world.claims.get(&id).copied().ok_or_else(|| format!("there is no claim {id}"))
    }
}
