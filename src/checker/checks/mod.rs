//! Stepping through the events of a cycle.

pub mod claims;
pub mod drain;
pub mod reservations;

use uuid::Uuid;

use super::model::amounts::within;
use super::model::equivalence::Delegate;
use super::model::starvation::has_run;
use super::model::{Claim, Container, Id, State, World};
use super::{Rule, Violation};
use crate::cluster::event::{
    ContainerEnded, ContainerPlaced, ContainerRef, KillOrdered, StarvationChanged, VictimSpared,
};
use crate::cluster::{Clocks, Cluster, EndCause, Event, KillCause, Seq, Time, expiry_len};

pub struct Audit<'a> {
    pub world: World<'a>,
    /// The events still to be judged.
    pub rest: &'a [Event],
    pub findings: Findings,
}

pub struct Findings {
    /// The event being judged.
    pub seq: Seq,
    violations: Vec<Violation>,
}

impl Findings {
    pub fn report(&mut self, rule: Rule, text: String) {
        self.violations.push(Violation { seq: self.seq, rule, text });
    }

    pub fn require(&mut self, holds: bool, rule: Rule, otherwise: impl FnOnce() -> String) {
        if !holds {
            self.report(rule, otherwise());
        }
    }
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

    fn given_up(&mut self, ended: &ContainerEnded) -> Followed {
        let (node, position) = self.container(&ended.node, &ended.container)?;
        let container = self.world.remove_container(node, position);
        let removes_node = |event: &Event| match event {
            Event::NodeRemoved(removed) => Some(removed.node == ended.node),
            _ => None,
        };
        let (timeout, now) = (self.world.config.start_timeout.0, self.world.now);
        let expired = match ended.cause {
            EndCause::NodeLost => self.rest.iter().find_map(removes_node) == Some(true),
            EndCause::StartTimeout => {
                !container.reported && has_run(timeout, container.started_at, now)
            }
            _ => false,
        };
        self.findings.require(expired, Rule::Expiry, || {
            format!("{} was ended as {}, which is not so", container.id, ended.cause)
        });
        if let Some(request) = container.request.filter(|_| ended.requeued) {
            self.world.requests[request].granted -= 1;
        }
        Ok(())
    }

    fn stuck(&mut self, stuck: &ContainerRef) -> Followed {
        let (node, position) = self.container(&stuck.node, &stuck.container)?;
        let (timeout, now) = (self.world.config.kill_timeout.0, self.world.now);
        let state = self.world.nodes[node].containers[position].state;
        let overdue = matches!(state, State::Killing { since } if has_run(timeout, since, now));
        self.findings.require(overdue, Rule::Expiry, || {
            format!("{} is called stuck while it is {state:?}", stuck.container)
        });
        self.world.set_state(node, position, State::Stuck);
        Ok(())
    }

    fn node_removed(&mut self, id: &str) -> Followed {
        let node = self.node(id)?;
        let node = &mut self.world.nodes[node];
        node.live = false;
        let empty = node.containers.is_empty() && node.load.settled.iter().all(|&held| held == 0);
        self.findings
            .require(empty, Rule::Expiry, || format!("{id} still has containers or claims"));
        Ok(())
    }

    fn app_done(&mut self, id: &str) -> Followed {
        let app = self.entity("", Some(id))?;
        let app = &mut self.world.entities[app];
        let idle = app.load.usage.iter().all(|&used| used == 0)
            && app.requests.iter().all(|&request| self.world.requests[request].pending() == 0);
        self.findings.require(idle, Rule::Expiry, || format!("{id} is not done"));
        (app.finished, app.logged) = (true, Clocks::default());
        Ok(())
    }

    fn admitted(&mut self, id: &str) -> Followed {
        let app = self.entity("", Some(id))?;
        let may_run = self.world.entities[app].held && self.world.may_admit(app);
        self.findings.require(may_run, Rule::Limit, || format!("{id} may not be admitted"));
        self.world.entities[app].held = false;
        Ok(())
    }

    fn queue_removed(&mut self, name: &str) -> Followed {
        let (id, entities) = (self.entity(name, None)?, &mut self.world.entities);
        let is_empty = entities[id].children.iter().all(|&child| entities[child].finished)
            && entities[id].load.usage.iter().all(|&used| used == 0);
        self.findings.require(is_empty, Rule::Expiry, || format!("{name} is not empty"));
        (entities[id].finished, entities[id].logged) = (true, Clocks::default());
        Ok(())
    }

    fn placed(&mut self, placed: &'a ContainerPlaced) -> Followed {
        let (node, id) = (self.node(&placed.node)?, self.request(&placed.app, &placed.request)?);
        let (mut on_held_room, mut claimed_node) = (false, None);
        if let Some(granted) = placed.claim {
            let vacated = self.claim(granted).map(|_| self.world.victims(granted).count() == 0)?;
            let claim = self.end_claim(granted)?;
            if claim.request != id {
                return Err(format!("claim {granted} is for another request"));
            }
            on_held_room = claim.node == node && vacated && !claim.spared;
            claimed_node = Some(claim.node);
        }
        let is_open = self.world.requests[id].may_take_room_on(&self.world.nodes[node]);
        self.findings.require(is_open || claimed_node == Some(node), Rule::Reservation, || {
            format!("{} is reserved for another", placed.node)
        });
        self.check_room(id, node, on_held_room);
        self.check_wanted_there(id, node, placed.claim.is_some());

        let request = &mut self.world.requests[id];
        request.granted += 1;
        if placed.claim.is_none() {
            request.note_served(self.world.now);
        }
        let container = Container {
            id: &placed.container,
            app: Some(request.app),
            request: Some(id),
            size: request.ask.clone(),
            master: request.spec.master,
            started_at: self.world.now,
            at_stake_since: self.world.now,
            reported: false,
            placed_this_cycle: true,
            state: State::Running,
            claim: None,
        };
        self.world.add_container(node, container);
        Ok(())
    }

    /// A unit that takes the room held for it answers to `usage` alone.
    fn check_room(&mut self, request: Id, node: Id, on_held_room: bool) {
        let (world, findings) = (&self.world, &mut self.findings);
        let (request, node) = (&world.requests[request], &world.nodes[node]);
        let (ask, who) = (&request.ask, || world.title(request));
        if !within(&node.load.usage, ask, &node.capacity) {
            findings.report(Rule::Capacity, format!("{} overfills {}", who(), node.id));
        } else if !on_held_room && !within(&node.load.settled, ask, &node.capacity) {
            findings.report(Rule::HeldRoom, format!("{} takes held room on {}", who(), node.id));
        }
        for queue in world.path(request.app) {
            let fits = queue.has_room(&queue.load.usage, ask)
                && (on_held_room || queue.has_room(&queue.load.settled, ask));
            findings
                .require(fits, Rule::QueueMax, || format!("{} takes {queue} past its max", who()));
        }
    }

    fn check_wanted_there(&mut self, request: Id, node: Id, claimed: bool) {
        let (world, findings) = (&self.world, &mut self.findings);
        let (request, node) = (&world.requests[request], &world.nodes[node]);
        let who = || world.title(request);
        let spoken_for = if claimed { 0 } else { request.claims };
        findings.require(request.pending() > spoken_for, Rule::Demand, || {
            format!("{} has no unit to place", who())
        });
        let is_let_in = !world.entities[request.app].held && !world.is_over_master_cap(request);
        findings.require(claimed || is_let_in, Rule::Limit, || format!("{} is held back", who()));
        findings.require(request.may_run_on(node), Rule::Locality, || {
            format!("{} may not run on {}", who(), node.id)
        });
        let relaxed = claimed || world.has_relaxed_to(request, request.level_of(node));
        findings.require(relaxed, Rule::Locality, || {
            format!("{} has not waited long enough to run on {}", who(), node.id)
        });
    }

    fn spared(&mut self, spared: &VictimSpared) -> Followed {
        let (node, position) = self.container(&spared.node, &spared.container)?;
        let container = &mut self.world.nodes[node].containers[position];
        if container.state != State::Warned {
            return Err(format!("{} is not warned", container.id));
        }
        if let Some(claim) = container.claim.take().and_then(|id| self.world.claims.get_mut(&id)) {
            claim.spared = true;
        }
        self.world.set_state(node, position, State::Running);
        Ok(())
    }

    fn end_claim(&mut self, id: Uuid) -> Followed<Claim> {
        let claim = self.claim(id)?;
        self.world.remove_claim(id);
        Ok(claim)
    }

    fn due(&mut self, id: Uuid) -> Followed {
        let claim = self.claim(id)?;
        self.findings.require(claim.kill_at <= self.world.now, Rule::Kill, || {
            format!("claim {id} is not due before {}", claim.kill_at)
        });
        self.world.claims.insert(id, Claim { due: true, ..claim });
        Ok(())
    }

    fn killed(&mut self, kill: &KillOrdered) -> Followed {
        let (node, position) = self.container(&kill.node, &kill.container)?;
        let container = &self.world.nodes[node].containers[position];
        let claim = container.claim.and_then(|id| self.world.claims.get(&id));
        let legal = container.state == State::Warned
            && kill.cause == KillCause::Preempted
            && claim.is_some_and(|claim| claim.due);
        self.findings.require(legal, Rule::Kill, || {
            format!("{} is no warned victim of a claim that is due", container.id)
        });
        self.world.set_state(node, position, State::Killing { since: self.world.now });
        Ok(())
    }

    fn clocks_logged(&mut self, changed: &StarvationChanged) -> Followed {
        let entity = self.entity(&changed.queue, changed.app.as_deref())?;
        self.world.entities[entity].logged =
            Clocks { fair_share: changed.fair_share, min_share: changed.min_share };
        Ok(())
    }

    fn check_claims_and_warnings(&mut self) {
        let (world, findings) = (&self.world, &mut self.findings);
        for (id, claim) in &world.claims {
            findings.require(!claim.spared, Rule::Warning, || {
                format!("claim {id} stands although a victim of it was spared")
            });
            findings.require(claim.due || world.now < claim.kill_at, Rule::Kill, || {
                format!("claim {id} was due at {}", claim.kill_at)
            });
        }
        let containers = world.nodes.iter().flat_map(|node| &node.containers);
        for warned in containers.filter(|container| container.state == State::Warned) {
            let claim = warned.claim.and_then(|id| world.claims.get(&id));
            findings.require(claim.is_some_and(|claim| !claim.due), Rule::Warning, || {
                format!("{} stays warned although its claim is gone or due", warned.id)
            });
        }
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
