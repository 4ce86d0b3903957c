//! Works out which unit is next in fair order, and whether it should be placed or claimed for.

use std::cmp::{Ordering, Reverse};

use super::search::{Cost, Protection};
use super::{Expected, Reasons};
use crate::checker::checks::CycleCheck;
use crate::checker::model::quantities::approx_eq;
use crate::checker::model::{Entity, Id, Model, ROOT, Request};
use crate::cluster::{Event, Policy, RankBy, ReasonKind, WaitReason};

enum Decision {
    Place(Vec<Id>),
    Claim(Cost),
    Pass,
}

impl CycleCheck<'_> {
    /// Returns the requests that should be blocked. `planner_says` has the reasons that were
    /// logged.
    pub(super) fn allocate(&mut self, planner_says: &Reasons) -> Expected<Reasons> {
        let mut passed = vec![false; self.model.requests.len()];
        let mut blocked = Reasons::new();
        while let Some(id) = self.model.next_in_fair_order(&passed) {
            let model = &self.model;
            let request = &self.model.requests[id];
            let who = model.request_label(request);
            let planner_says = planner_says.get(&model.request_name(id)).copied();
            match (model.decide(request, planner_says), self.remaining.first()) {
                (Decision::Pass, _) => {
                    passed[id] = true;
                    if model.is_waiting(request) && model.is_starved(request) {
                        blocked.insert(
                            model.request_name(id),
                            model.wait_reason(request, planner_says),
                        );
                    }
                }
                (Decision::Place(nodes), Some(Event::ContainerPlaced(placed)))
                    if self.find_request(&placed.app, &placed.request)? == id
                        && placed.claim.is_none()
                        && nodes.contains(&self.find_node(&placed.node)?) =>
                {
                    self.step();
                }
                (Decision::Claim(cost), Some(Event::ClaimMade(made)))
                    if self.find_request(&made.app, &made.request)? == id
                        && (cost.is_that_of(&made.choice) || !made.choice.optimal) =>
                {
                    self.check_steady_shares_are_safe(request.app)?;
                    self.step();
                }
                (Decision::Place(nodes), _) => {
                    return Err(format!("{who} should be placed, on a node of {nodes:?}"));
                }
                (Decision::Claim(cost), _) => {
                    return Err(format!("{who} should claim at {cost:?}"));
                }
            }
        }
        Ok(blocked)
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
        let is_open =
            |&id: &Id| !passed[id] && self.requests[id].pending() > self.requests[id].claims;
        let open = (0..self.requests.len()).filter(is_open);
        let wanting = self.on_paths_of(open.map(|id| self.requests[id].app));
        let mut at = &self.entities[ROOT];
        while at.app.is_none() {
            let children = at.children.iter().copied().filter(|&child| wanting[child]);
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
            RankBy::Usage => by_usage.then(by_history),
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

    /// The nodes on which a unit fits, at the tightest level that has one.
    pub(super) fn nodes_with_room(&self, request: &Request) -> Vec<Id> {
        let level = self.level_with_room(request);
        let suits = |&id: &Id| {
            request.fits_on(&self.nodes[id]) && Some(request.level_of(&self.nodes[id])) == level
        };
        (0..self.nodes.len()).filter(suits).collect()
    }

    fn decide(&self, request: &Request, planner_says: Option<WaitReason>) -> Decision {
        match self.level_with_room(request) {
            _ if self.is_out_of_slots(request) => Decision::Pass,
            _ if self.entities[request.app].held || self.is_over_master_cap(request) => {
                Decision::Pass
            }
            Some(level) if self.has_relaxed_to(request, level) => {
                Decision::Place(self.nodes_with_room(request))
            }
            Some(_) => Decision::Pass,
            None => {
                let allowed = self
                    .allowed_claim(request)
                    .filter(|&it| self.delay(request, it, planner_says).is_none());
                allowed.map_or(Decision::Pass, Decision::Claim)
            }
        }
    }

    /// Why the claim must wait, if it must. Where equally cheap sets of victims differ in patience,
    /// the planner may have taken either, so its answer is accepted.
    fn delay(
        &self,
        request: &Request,
        cost: Cost,
        planner_says: Option<WaitReason>,
    ) -> Option<WaitReason> {
        let has_waited = cost.has_waited.unwrap_or(planner_says != Some(WaitReason::Patience));
        let delays = [
            (cost.victims > 0 && self.is_backing_off(request), WaitReason::Backoff),
            (!has_waited, WaitReason::Patience),
            (!self.may_warn(cost.victims), WaitReason::RateLimit),
        ];
        delays.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
    }

    fn allowed_claim(&self, request: &Request) -> Option<Cost> {
        let may =
            self.is_starved(request) && !self.is_preemption_off() && !self.needs_master(request);
        may.then(|| self.cheapest_claim(request, Protection::Honoured))?
    }

    pub(super) fn wait_reason(
        &self,
        request: &Request,
        planner_says: Option<WaitReason>,
    ) -> WaitReason {
        let is_counting_down = |entity: &Entity| {
            [ReasonKind::FairShare, ReasonKind::MinShare].into_iter().any(|kind| {
                matches!(entity.clock(kind), (Some(_), Some(_)))
                    && !entity.is_starved(kind, self.now)
            })
        };
        let starved = self.is_starved(request);
        let delay = || self.delay(request, self.allowed_claim(request)?, planner_says);
        let table: [(WaitReason, &dyn Fn() -> bool); 16] = [
            (WaitReason::Claimed, &|| request.claims >= request.pending()),
            (WaitReason::MaxRunningApps, &|| self.entities[request.app].held),
            (WaitReason::NoNode, &|| !self.is_waiting(request)),
            (WaitReason::SlotShare, &|| self.is_out_of_slots(request)),
            (WaitReason::MasterShare, &|| self.is_over_master_cap(request)),
            (WaitReason::NextCycle, &|| {
                !matches!(self.decide(request, planner_says), Decision::Pass)
            }),
            (WaitReason::LocalityWait, &|| self.level_with_room(request).is_some()),
            (WaitReason::Backoff, &|| delay() == Some(WaitReason::Backoff)),
            (WaitReason::Patience, &|| delay() == Some(WaitReason::Patience)),
            (WaitReason::RateLimit, &|| delay() == Some(WaitReason::RateLimit)),
            (WaitReason::QueueMax, &|| !self.fits_every_max(request)),
            (WaitReason::PreemptionOff, &|| self.is_preemption_off()),
            (WaitReason::NeedsMaster, &|| self.needs_master(request)),
            (WaitReason::Timeout, &|| !starved && self.path(request.app).any(is_counting_down)),
            (WaitReason::NotStarved, &|| !starved),
            (WaitReason::Protected, &|| {
                self.cheapest_claim(request, Protection::Ignored).is_some()
            }),
        ];
        let first = table.into_iter().find(|(_, applies)| applies());
        first.map_or(WaitReason::VictimFloor, |(reason, _)| reason)
    }
}
