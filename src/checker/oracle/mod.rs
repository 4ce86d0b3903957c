//! The test oracle. It works out each next decision by brute force and compares the next event with
//! it, so it also finds what a cycle left undone or could have done better.

mod allocate;
mod gang_search;
mod greedy;
mod proof;
mod reasons;
mod reserve;
mod review;
mod search;

use std::collections::BTreeMap;
use std::fmt;

use super::checks::CycleCheck;
use super::model::equivalence::Representative;
use super::model::quantities::Threshold;
use super::model::starvation::has_elapsed;
use super::model::{ContainerState, Id, Model};
use super::violation::Violation;
use crate::cluster::{
    Cluster, Event, KillCause, Name, Pass, ProtectedQueue, Seq, Time, WaitReason,
};

/// The wait reasons, by app and request id.
pub type Reasons = BTreeMap<(Name, Name), WaitReason>;

/// An error says what the rules call for, after which the cycle cannot be followed further.
pub type Expected<T = ()> = Result<T, String>;

#[derive(Debug, PartialEq)]
pub enum Fault {
    Illegal(Violation),
    /// What was done may be legal, but after event `seq` the rules call for something else.
    WrongDecision {
        seq: Seq,
        text: String,
    },
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Illegal(violation) => write!(f, "{violation}"),
            Self::WrongDecision { seq, text } => write!(f, "after event {seq}, {text}"),
        }
    }
}

/// Checks one cycle as the checker does, and also that each decision is the one that the rules call
/// for. `silent` names the nodes that the cycle should remove.
pub fn check(before: &Cluster, now: Time, silent: &[Name], events: &[Event]) -> Vec<Fault> {
    let mut cycle = CycleCheck::new(before, &everyone(before), now, events);
    let mut faults = Vec::new();
    if let Err(expected) = cycle.follow_rules(before, silent) {
        let text = format!("{expected}, but next comes {:?}", cycle.remaining.first());
        faults.push(Fault::WrongDecision { seq: cycle.findings.seq, text });
    }
    faults.extend(cycle.finish().into_iter().map(Fault::Illegal));
    if faults.is_empty() {
        // The checker reads only representatives of the apps, and must find nothing either.
        faults.extend(super::check(before, now, events).into_iter().map(Fault::Illegal));
    }
    faults
}

/// The reason that `explain` should give for each request with a pending unit. Where the rules
/// allow either of two reasons, the one in `planner_says` is accepted.
pub fn explain(cluster: &Cluster, now: Time, planner_says: &Reasons) -> Reasons {
    let mut cycle = CycleCheck::new(cluster, &everyone(cluster), now, &[]);
    cycle.expire();
    let model = &cycle.model;
    let pending = (0..model.requests.len()).filter(|&id| model.requests[id].pending() > 0);
    let reason = |id: Id| {
        // Each request with a pending member is explained as the lead of its gang is.
        let request = &model.requests[id];
        let id = model.lead(request.app).filter(|_| request.pending_members() > 0).unwrap_or(id);
        model.wait_reason(&model.requests[id], planner_says.get(&model.request_name(id)).copied())
    };
    pending.map(|id| (model.request_name(id), reason(id))).collect()
}

/// For each pass that has a legal set for an app's pending gang, the work at stake in the cheapest.
pub fn least_work_for_gang(cluster: &Cluster, now: Time, app: &str) -> BTreeMap<Pass, f64> {
    let mut cycle = CycleCheck::new(cluster, &everyone(cluster), now, &[]);
    cycle.expire();
    let model = &cycle.model;
    let lead = model.app_named(app).and_then(|app| model.lead(app)).map(|id| &model.requests[id]);
    let Some(lead) = lead.filter(|lead| model.is_waiting(lead) && model.may_claim(lead)) else {
        return BTreeMap::new();
    };
    let layouts = model.layouts(lead.app);
    let least =
        |pass| Some((pass, model.cheapest_gang_claim((lead, pass), &layouts, None)?.lost_work));
    Pass::ALL.into_iter().filter_map(least).collect()
}

/// The fair and the steady share of each queue, by resource.
pub fn shares(cluster: &Cluster) -> Vec<(&str, &str, f64, f64)> {
    let mut model = Model::read(cluster, &everyone(cluster), cluster.now);
    model.compute_shares();
    let fair = model.shares_among(&model.active());
    let steady = model.steady_shares();
    let queues = model.entities.iter().enumerate().filter(|(_, entity)| entity.app.is_none());
    let mut rows = Vec::new();
    for (id, queue) in queues {
        let row = |(resource, &name): (usize, _)| {
            (queue.queue, name, fair[id][resource], steady[id][resource])
        };
        rows.extend(model.resources.iter().enumerate().map(row));
    }
    rows
}

/// A class does not name its members, so the events are applied to learn who they are.
fn logged_as_blocked(before: &Cluster, now: Time, events: &[Event]) -> Reasons {
    let mut after = before.clone();
    let needed = events.iter().rposition(Event::is_about_blocking).map_or(0, |last| last + 1);
    // An event that cannot be applied is reported when its turn comes to be checked.
    _ = events[..needed].iter().try_for_each(|event| after.apply(now, event, &mut Vec::new()));
    after.blocked.iter().map(|(key, &(_, reason))| (key.clone(), reason)).collect()
}

impl CycleCheck<'_> {
    fn follow_rules(&mut self, before: &Cluster, silent: &[Name]) -> Expected {
        let logged = logged_as_blocked(before, self.model.now, self.remaining);
        self.expire();
        self.model.check_all_expired(silent)?;
        let claims: Vec<_> = before.claims.values().map(|claim| claim.id).collect();
        self.grant(&claims)?;
        self.review(&claims, before)?;
        self.review_reservations()?;
        let blocked = self.allocate(&logged)?;
        while self.remaining.first().is_some_and(Event::is_about_blocking) {
            self.step();
        }
        self.reserve(&blocked)?;
        if logged != blocked {
            return Err(format!("blocked should be {blocked:?} and is {logged:?}"));
        }
        self.check_closing_events(before, &blocked)
    }

    /// Only kills and clocks may follow the Reserve step.
    fn check_closing_events(&mut self, before: &Cluster, blocked: &Reasons) -> Expected {
        let mut protected = &before.protected[..];
        let mut is_fresh = false;
        while let Some(event) = self.remaining.first() {
            match event {
                Event::ClaimDue(_) | Event::KillOrdered(_) | Event::StarvationChanged(_) => {}
                Event::PlanMade(plan) => (protected, is_fresh) = (&plan.protected, true),
                _ => return Err("nothing more can be served".into()),
            }
            self.step();
        }
        self.model.check_protected(protected, is_fresh, !blocked.is_empty())
    }
}

impl Model<'_> {
    fn request_name(&self, request: Id) -> (Name, Name) {
        let request = &self.requests[request];
        (Name::known(&self.entities[request.app].to_string()), request.id.clone())
    }

    fn check_all_expired(&self, silent: &[Name]) -> Expected {
        if let Some(node) = self.nodes.iter().find(|node| node.live == silent.contains(node.id)) {
            return Err(format!("{} should be removed if and only if it is silent", node.id));
        }
        let is_held = |&app: &Id| self.entities[app].held && !self.entities[app].finished;
        if let Some(app) = (0..self.entities.len()).filter(is_held).find(|&it| self.may_admit(it)) {
            return Err(format!("{} should have been admitted", self.entities[app]));
        }
        let config = self.config;
        let now = self.now;
        let containers = self.nodes.iter().flat_map(|n| n.containers.iter().map(move |it| (n, it)));
        for (node, container) in containers {
            let unstarted = !container.reported
                && has_elapsed(config.start_timeout.0, container.started_at, now);
            let overdue = match container.state {
                ContainerState::Killing { since } => has_elapsed(config.kill_timeout.0, since, now),
                ContainerState::Stuck => {
                    container.claim.is_some_and(|id| self.claims.contains_key(&id))
                }
                ContainerState::Stopping { cause, kill_at } => {
                    let is_lifted = cause == KillCause::Drained && !node.draining;
                    kill_at <= now || (is_lifted && !container.is_member)
                }
                ContainerState::Running => self.cause_to_stop(container).is_some(),
                ContainerState::Warned => false,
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
            let excess = Threshold(queue.load.usage.iter().zip(share).map(over).collect());
            let exceeds = excess.counted().any(|(_, excess)| excess > 0.0);
            if is_leaf && !queue.settings.preemptable && exceeds {
                expected.push((queue.queue, excess));
            }
        }
        let same = |(listed, (queue, excess)): (&ProtectedQueue, &(&str, Threshold))| {
            *listed.queue == **queue && (!is_fresh || self.portion_agrees(&listed.excess, excess))
        };
        if listed.len() == expected.len() && listed.iter().zip(&expected).all(same) {
            return Ok(());
        }
        Err(format!("protected should be {expected:?} and is {listed:?}"))
    }
}

/// Makes every app its own representative, earliest first.
fn everyone(cluster: &Cluster) -> Vec<Representative> {
    let mut apps: Vec<_> = cluster.apps.iter().collect();
    apps.sort_by_key(|(_, app)| app.seq);
    let representative = |(app, _)| {
        let own = cluster.requests.iter().filter(|(_, request)| request.app == app);
        let mut requests: Vec<_> = own.map(|(key, _)| key).collect();
        requests.sort_by_key(|&key| cluster.requests[key].seq);
        Representative { app, multiplicity: 1, requests }
    };
    apps.into_iter().map(representative).collect()
}
