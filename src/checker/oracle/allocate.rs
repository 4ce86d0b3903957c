//! Works out which unit is next in fair order, and whether it should be placed or claimed for.

use std::cmp::{Ordering, Reverse};

use super::greedy::{Certainty, LocalityWait};
use super::search::Cost;
use super::{Expected, Reasons};
use crate::checker::checks::CycleCheck;
use crate::checker::model::quantities::approx_eq;
use crate::checker::model::sets::Protection;
use crate::checker::model::{Entity, Id, Model, ROOT, Request};
use crate::cluster::event::ClaimMade;
use crate::cluster::{Event, Pass, Policy, RankBy, Role, WaitReason};

pub enum Decision {
    Place(Vec<Id>),
    Claim(Cost),
}

impl CycleCheck<'_> {
    /// Returns the requests that should be blocked. `planner_says` has the reasons that were
    /// logged.
    pub(super) fn allocate(&mut self, planner_says: &Reasons) -> Expected<Reasons> {
        let mut passed = vec![false; self.model.requests.len()];
        let mut blocked = Reasons::new();
        while let Some(id) = self.model.next_in_fair_order(&passed) {
            let planner_says = planner_says.get(&self.model.request_name(id)).copied();
            let is_served = match self.model.requests[id].role {
                Role::Lead => self.serve_gang(id, planner_says)?,
                _ => self.serve_unit(id, planner_says)?,
            };
            if is_served {
                if let Some(Event::ClaimMade(made)) = self.remaining.first() {
                    self.check_proof(&self.model.requests[id], made)?;
                }
                self.step();
                continue;
            }
            passed[id] = true;
            let (model, request) = (&self.model, &self.model.requests[id]);
            if model.is_waiting(request) && model.is_starved(request) {
                // A request that has room, and waits only for a nearer node, is not blocked.
                let reason =
                    model.wait_reason(request, planner_says.or(Some(WaitReason::LocalityWait)));
                if reason != WaitReason::LocalityWait {
                    blocked.insert(model.request_name(id), reason);
                }
            }
        }
        Ok(blocked)
    }

    /// Whether the next event serves a unit of the request, as it should.
    fn serve_unit(&self, id: Id, planner_says: Option<WaitReason>) -> Expected<bool> {
        let request = &self.model.requests[id];
        let who = self.model.request_label(request);
        let Some(decision) = self.model.decide(request, planner_says) else { return Ok(false) };
        match (decision, self.remaining.first()) {
            (Decision::Place(nodes), Some(Event::ContainerPlaced(placed)))
                if self.find_request(&placed.app, &placed.request)? == id
                    && placed.claim.is_none()
                    && nodes.contains(&self.find_node(&placed.node)?) =>
            {
                Ok(true)
            }
            (Decision::Claim(cost), Some(Event::ClaimMade(made)))
                if self.find_request(&made.app, &made.request)? == id
                    && (cost.is_that_of(&made.choice) || !made.choice.optimal) =>
            {
                self.check_steady_shares_are_safe(request.app).map(|()| true)
            }
            (Decision::Place(nodes), _) => {
                Err(format!("{who} should be placed, on a node of {nodes:?}"))
            }
            (Decision::Claim(cost), _) => Err(format!("{who} should claim at {cost:?}")),
        }
    }

    /// Whether the next event serves the gang that a request leads. It may be passed over only
    /// where a greedy search may miss.
    fn serve_gang(&self, id: Id, planner_says: Option<WaitReason>) -> Expected<bool> {
        let (model, lead) = (&self.model, &self.model.requests[id]);
        match self.remaining {
            [Event::GangStarted(started), rest @ ..]
                if model.app_named(&started.app) == Some(lead.app) =>
            {
                self.check_tightest_level(lead, rest).map(|()| true)
            }
            [Event::ClaimMade(made), ..] if self.find_request(&made.app, &made.request)? == id => {
                self.check_gang_choice(lead, made)?;
                self.check_steady_shares_are_safe(lead.app).map(|()| true)
            }
            _ if model.wait_reason(lead, planner_says) == WaitReason::NextCycle => {
                Err(format!("the gang of {} should be served", model.request_label(lead)))
            }
            _ => Ok(false),
        }
    }

    fn check_tightest_level(&self, lead: &Request, placements: &[Event]) -> Expected {
        let Some(tightest) = self.model.level_with_room(lead) else { return Ok(()) };
        for event in placements.iter().take(lead.pending_members() as usize) {
            if let Event::ContainerPlaced(placed) = event
                && lead.level_of(&self.model.nodes[self.find_node(&placed.node)?]) > tightest
            {
                return Err(format!("the gang of {} fits at {tightest:?}", placed.app));
            }
        }
        Ok(())
    }

    fn check_gang_choice(&self, lead: &Request, made: &ClaimMade) -> Expected {
        let model = &self.model;
        let pass = made.choice.pass.unwrap_or(Pass::KeepFloors);
        let finds = |pass| model.finds_in(lead, pass, Protection::Honoured);
        if model.places_gang(lead, LocalityWait::Ignored) == Certainty::Surely {
            return Err(format!("the gang of {} fits as it is", made.app));
        } else if let Some(earlier) =
            Pass::ALL.into_iter().find(|&it| it < pass && finds(it) == Certainty::Surely)
        {
            return Err(format!("the gang of {} should claim in {earlier:?}", made.app));
        } else if !made.choice.optimal {
            return Ok(());
        }
        // A cheaper set is no better if it takes the members further from where they want to be.
        let own = model.distance(&self.find_holds(lead.position, &made.node, &made.members)?);
        let mut layouts = model.layouts(lead.app);
        layouts.retain(|layout| model.distance(layout) <= own);
        let chosen = Cost::of(&made.choice).at_any_level();
        match model.cheapest_gang_claim((lead, pass), &layouts, Some(chosen)) {
            Some(best) if best.undercuts(chosen) => {
                Err(format!("{best:?} undercuts what is called optimal"))
            }
            _ => Ok(()),
        }
    }

    /// Checks that the next claim takes nothing from a queue that is within its steady share.
    fn check_steady_shares_are_safe(&self, claimant: Id) -> Expected {
        let model = &self.model;
        let steady = self.model.steady_shares();
        let within_share = |&&queue: &&Id| {
            let mut amounts = model.entities[queue].load.settled.iter().zip(&steady[queue]);
            amounts.all(|(&settled, &share)| settled as f64 <= share)
        };
        for event in &self.remaining[1..] {
            let Event::VictimWarned(warned) = event else { break };
            let branch = model.branch(self.find_entity("", Some(&warned.app))?, claimant);
            if let Some(&queue) = branch.iter().rev().skip(1).find(within_share) {
                return Err(format!("{} is within its steady share", model.entities[queue]));
            }
        }
        Ok(())
    }
}

impl Model<'_> {
    fn next_in_fair_order(&self, passed: &[bool]) -> Option<Id> {
        let is_open = |&id: &Id| !passed[id] && self.requests[id].is_open();
        let open = (0..self.requests.len()).filter(is_open);
        let wanting = self.on_paths_of(open.map(|id| self.requests[id].app));
        let mut at = &self.entities[ROOT];
        while at.app.is_none() {
            let children = at.children.iter().copied().filter(|&child| wanting[child]);
            let highest = children.clone().map(|child| self.entities[child].priority).max()?;
            let children = children.filter(|&child| self.entities[child].priority == highest);
            let next = match at.settings.policy {
                Policy::Fifo => children.min()?,
                _ => children.min_by(|&one, &other| self.fair_order(at, one, other))?,
            };
            at = &self.entities[next];
        }
        at.requests.iter().copied().filter(is_open).min_by_key(|&id| {
            let spec = self.requests[id].spec;
            (Reverse(spec.master), Reverse(spec.priority), id)
        })
    }

    fn fair_order(&self, parent: &Entity, one: Id, other: Id) -> Ordering {
        let class = |entity: &Entity| {
            if entity.min_target.is_unmet(&entity.load.settled) {
                0
            } else if entity.is_below_fair_share() {
                1
            } else {
                2
            }
        };
        let by = |amount: &dyn Fn(&Entity, usize) -> f64| {
            let per_weight = |entity: &Entity| {
                let present =
                    entity.fair.counted().filter(|&(resource, _)| self.capacity[resource] > 0);
                let fraction =
                    |resource: usize| amount(entity, resource) / self.capacity[resource] as f64;
                let dominant = present.map(|(resource, _)| fraction(resource)).fold(0.0, f64::max);
                if entity.weight == 0.0 { f64::INFINITY } else { dominant / entity.weight }
            };
            let own = per_weight(&self.entities[one]);
            let others = per_weight(&self.entities[other]);
            if approx_eq(own, others) { Ordering::Equal } else { own.total_cmp(&others) }
        };
        let by_usage = by(&|entity, resource| entity.load.settled[resource] as f64);
        let by_history = by(&|entity, resource| self.history(entity, resource));
        let by_use = match parent.settings.rank_by {
            RankBy::Usage | RankBy::Unrecognized(_) => by_usage.then(by_history),
            RankBy::History => by_history.then(by_usage),
        };
        let earliest_app = |entity: Id| {
            let pending = self.requests.iter().filter(|request| request.pending() > 0);
            pending.map(|it| it.app).filter(|&app| self.entities[app].path.contains(&entity)).min()
        };
        let by_class = class(&self.entities[one]).cmp(&class(&self.entities[other]));
        by_class.then(by_use).then(earliest_app(one).cmp(&earliest_app(other)))
    }

    /// This trusts the cluster's figure. The random-history tests compare that with a sum over the
    /// log.
    fn history(&self, entity: &Entity, resource: usize) -> f64 {
        let cluster = self.lookup.cluster;
        let queue = cluster.queue_key(entity.queue).filter(|_| entity.app.is_none());
        let resource = cluster.dimensions.position(self.resources[resource]);
        queue
            .zip(resource)
            .map_or(0.0, |(queue, resource)| cluster.history(queue, self.now).used[resource])
    }

    /// The nodes on which a unit fits, at the tightest level that has one. Backfill comes last.
    pub(super) fn nodes_with_room(&self, request: &Request) -> Vec<Id> {
        let level = self.level_with_room(request);
        let access = self.access(request, self.nodes.iter());
        let suits = |&id: &Id| {
            self.units_that_fit(request, &self.nodes[id], &access) > 0
                && Some(request.level_of(&self.nodes[id])) == level
        };
        let is_backfill = |&id: &Id| {
            let reserver = self.nodes[id].reserved_by;
            reserver.is_some_and(|app| self.reservations[&app].request != request.position)
        };
        let (backfill, others): (Vec<_>, Vec<_>) =
            (0..self.nodes.len()).filter(suits).partition(is_backfill);
        if others.is_empty() { backfill } else { others }
    }

    /// What a unit should be served, if anything.
    pub(super) fn decide(
        &self,
        request: &Request,
        planner_says: Option<WaitReason>,
    ) -> Option<Decision> {
        match self.level_with_room(request) {
            _ if self.is_out_of_slots(request) => None,
            _ if self.entities[request.app].held || self.is_over_master_cap(request) => None,
            Some(level) => self
                .has_relaxed_to(request, level)
                .then(|| Decision::Place(self.nodes_with_room(request))),
            None => self
                .allowed_claim(request)
                .filter(|&it| self.delay(request, it, planner_says).is_none())
                .map(Decision::Claim),
        }
    }

    pub(super) fn may_claim(&self, request: &Request) -> bool {
        self.is_starved(request) && !self.is_preemption_off(request) && !self.needs_master(request)
    }

    pub(super) fn allowed_claim(&self, request: &Request) -> Option<Cost> {
        self.may_claim(request).then(|| self.cheapest_claim(request, Protection::Honoured))?
    }
}
