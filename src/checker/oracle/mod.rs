//! For tests: also judges, by brute force, what a cycle left undone and what it could have done
//! better. It works out each next decision for itself and holds the next event against it.

mod allocate;
mod reserve;
mod review;
mod search;

use std::collections::BTreeMap;

use super::checks::Audit;
use super::model::amounts::{Few, Line};
use super::model::equivalence::Delegate;
use super::model::starvation::has_run;
use super::model::{Entity, Id, State, World};
use super::violation::Violation;
use crate::checker::Rule;
use crate::cluster::{Cluster, Event, Name, ProtectedQueue, Time, WaitReason};

/// By app and request.
pub type Reasons = BTreeMap<(Name, Name), WaitReason>;

/// An error says what the rules call for, after which the cycle cannot be followed further.
pub type Expected<T = ()> = Result<T, String>;

pub fn check(before: &Cluster, now: Time, silent: &[Name], events: &[Event]) -> Vec<Violation> {
    let mut audit = Audit::new(before, &everyone(before), now, events);
    if let Err(expected) = audit.follow_rules(before, silent) {
        let text = format!("{expected}, but next comes {:?}", audit.rest.first());
        audit.findings.report(Rule::Decision, text);
    }
    let mut violations = audit.finish();
    if violations.is_empty() {
        // Which reads only some of the apps, and must come to the same.
        violations = super::check(before, now, events);
    }
    violations
}

/// What `explain` should say of every request with a pending unit, given what it has `said`.
pub fn explain(cluster: &Cluster, now: Time, said: &Reasons) -> Reasons {
    let mut audit = Audit::new(cluster, &everyone(cluster), now, &[]);
    audit.expire();
    let world = &audit.world;
    let pending = (0..world.requests.len()).filter(|&id| world.requests[id].pending() > 0);
    let reason = |id| world.wait_reason(&world.requests[id], said.get(&world.key(id)).copied());
    pending.map(|id| (world.key(id), reason(id))).collect()
}

/// The fair and the steady share of each queue, by resource.
pub fn shares(cluster: &Cluster) -> Vec<(&str, &str, f64, f64)> {
    let mut world = World::read(cluster, &everyone(cluster), cluster.now);
    world.divide();
    let (fair, steady) = (world.shares_among(&world.active()), world.steady_shares());
    let queues = world.entities.iter().enumerate().filter(|(_, entity)| entity.app.is_none());
    let mut rows = Vec::new();
    for (id, queue) in queues {
        let row = |(kind, &name): (usize, _)| (queue.queue, name, fair[id][kind], steady[id][kind]);
        rows.extend(world.kinds.iter().enumerate().map(row));
    }
    rows
}

fn logged_as_blocked(before: &Cluster, events: &[Event]) -> Reasons {
    let mut logged: Reasons =
        before.blocked.iter().map(|(key, &(_, reason))| (key.clone(), reason)).collect();
    for event in events {
        match event {
            Event::RequestBlocked(new) => {
                logged.insert((new.app.clone(), new.request.clone()), new.reason);
            }
            Event::RequestUnblocked(old) => {
                logged.remove(&(old.app.clone(), old.request.clone()));
            }
            _ => {}
        }
    }
    logged
}

impl Audit<'_> {
    fn follow_rules(&mut self, before: &Cluster, silent: &[Name]) -> Expected {
        self.expire();
        self.world.check_all_expired(silent)?;
        let claims: Vec<_> = before.claims.values().map(|claim| claim.id).collect();
        self.grant(&claims)?;
        self.review(&claims, before)?;
        self.review_reservations()?;
        let logged = logged_as_blocked(before, self.rest);
        let blocked = self.serve(&logged)?;
        self.reserve(&blocked)?;
        if logged != blocked {
            return Err(format!("blocked should be {blocked:?} and is {logged:?}"));
        }
        self.close(before, &blocked)
    }

    /// After Serve come only kills, clocks and the report on what is blocked.
    fn close(&mut self, before: &Cluster, blocked: &Reasons) -> Expected {
        let (mut protected, mut is_fresh) = (&before.protected[..], false);
        while let Some(event) = self.rest.first() {
            match event {
                Event::ClaimDue(_) | Event::KillOrdered(_) | Event::StarvationChanged(_) => {}
                Event::RequestBlocked(_) | Event::RequestUnblocked(_) => {}
                Event::PlanMade(plan) => (protected, is_fresh) = (&plan.protected, true),
                _ => return Err("nothing more can be served".into()),
            }
            self.step();
        }
        self.world.check_protected(protected, is_fresh, !blocked.is_empty())
    }
}

impl World<'_> {
    fn key(&self, request: Id) -> (Name, Name) {
        let request = &self.requests[request];
        (Name::known(&self.entities[request.app].to_string()), request.id.clone())
    }

    fn steady_shares(&self) -> Vec<Few<f64>> {
        let is_queue = |entity: &Entity| entity.app.is_none() && !entity.finished;
        let queues: Vec<_> = self.entities.iter().map(is_queue).collect();
        self.shares_among(&queues)
    }

    fn check_all_expired(&self, silent: &[Name]) -> Expected {
        if let Some(node) = self.nodes.iter().find(|node| node.live == silent.contains(node.id)) {
            return Err(format!("{} should be removed if and only if it is silent", node.id));
        }
        let is_held = |&app: &Id| self.entities[app].held && !self.entities[app].finished;
        if let Some(app) = (0..self.entities.len()).filter(is_held).find(|&it| self.may_admit(it)) {
            return Err(format!("{} should have been admitted", self.entities[app]));
        }
        let (config, now) = (self.config, self.now);
        let containers = self.nodes.iter().flat_map(|n| n.containers.iter().map(move |it| (n, it)));
        for (node, container) in containers {
            let unstarted =
                !container.reported && has_run(config.start_timeout.0, container.started_at, now);
            let overdue = match container.state {
                State::Killing { since } => has_run(config.kill_timeout.0, since, now),
                State::Stuck => container.claim.is_some_and(|id| self.claims.contains_key(&id)),
                State::Draining { kill_at } => kill_at <= now || !node.draining,
                State::Running => node.draining,
                State::Warned => false,
            };
            if unstarted || overdue {
                return Err(format!("{} or its claim should have expired", container.id));
            }
        }
        Ok(())
    }

    /// A change in the excess alone is not logged, so only a fresh list has the right amounts.
    fn check_protected(
        &self,
        listed: &[ProtectedQueue],
        is_fresh: bool,
        any_blocked: bool,
    ) -> Expected {
        let shares = self.shares_among(&self.active());
        let mut expected = Vec::new();
        for (queue, share) in self.entities.iter().zip(shares).filter(|_| any_blocked) {
            let is_leaf = queue.app.is_none()
                && queue.children.iter().all(|&child| self.entities[child].app.is_some());
            let over = |(&used, share): (&i64, f64)| Some((used as f64 - share).max(0.0));
            let excess = Line(queue.load.usage.iter().zip(share).map(over).collect());
            let exceeds = excess.counted().any(|(_, excess)| excess > 0.0);
            if is_leaf && !queue.settings.preemptable && exceeds {
                expected.push((queue.queue, excess));
            }
        }
        let same = |(listed, (queue, excess)): (&ProtectedQueue, &(&str, Line))| {
            *listed.queue == **queue && (!is_fresh || self.portion_agrees(&listed.excess, excess))
        };
        if listed.len() == expected.len() && listed.iter().zip(&expected).all(same) {
            return Ok(());
        }
        Err(format!("protected should be {expected:?} and is {listed:?}"))
    }
}

/// Each app for itself, earliest first.
fn everyone(cluster: &Cluster) -> Vec<Delegate> {
    let mut apps: Vec<_> = cluster.apps.iter().collect();
    apps.sort_by_key(|(_, app)| app.seq);
    let delegate = |(app, _)| {
        let own = cluster.requests.iter().filter(|(_, request)| request.app == app);
        let mut requests: Vec<_> = own.map(|(key, _)| key).collect();
        requests.sort_by_key(|&key| cluster.requests[key].seq);
        Delegate { app, copies: 1, requests }
    };
    apps.into_iter().map(delegate).collect()
}
