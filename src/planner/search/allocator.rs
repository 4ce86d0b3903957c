//! What can be done for one pending unit or gang. The Allocate step acts on the answer, and `explain` words
//! it.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::allocated::Allocated;
use super::backfill::Backfill;
use super::gates::{bar_to_claiming, limit_reached};
pub use super::gates::{utilization, widens_at};
use super::node_fit::NodeFinder;
use super::victims::{VictimSearch, VictimStrategy, first_found, gang};
use crate::cluster::{
    Clocks, Cluster, Floor, Holds, Level, NodeKey, Pass, Queue, Request, Role, Seq, Time,
    WaitReason,
};
use crate::planner::policy::backfill::gone_by;
use crate::planner::policy::cause::{ClaimantPath, Depths};
use crate::planner::policy::eligibility::{Eligibility, Protection};
use crate::planner::policy::patience::{Patience, WaitStart};
use crate::planner::policy::preemption::{PreemptionRequest, Selection};
use crate::planner::policy::room::UsageBasis;
use crate::planner::policy::starvation::StarvationTimers;
use crate::planner::policy::{priority, rate_limit, reservation};

#[derive(Clone)]
pub enum Decision {
    Place(Room),
    Claim(Rc<Proposal>),
    Wait { reason: WaitReason, starved: bool },
}

/// Room that is free now.
#[derive(Clone)]
pub enum Room {
    Unit(NodeKey),
    Gang(Rc<Holds>),
}

/// A claim that the rules on victims allow, which may still have to wait.
pub struct Proposal {
    pub selection: Selection,
    pub patience: Option<Patience>,
}

/// What one decision costs besides its searches, in steps.
const STEPS_PER_DECISION: u64 = 30;
/// What it costs to offer one node to a gang.
const STEPS_PER_NODE: usize = 2;

/// Decides for the units of one cycle. It keeps what it learns, so that equal asks share work.
pub struct Allocator<'a> {
    pub timers: &'a StarvationTimers,
    strategy: VictimStrategy,
    free: NodeFinder,
    backfill: Backfill,
    /// Finds the room that containers which are already leaving will make.
    freeing: NodeFinder,
    /// Each pass has its own search.
    victims: [VictimSearch; 3],
    /// This search tells the reason `protected` from `victim_floor`.
    victims_but_for_protection: VictimSearch,
    is_anything_protected: Option<bool>,
    has_auto_floors: Option<bool>,
    last_before_cycle: Seq,
    /// Without this, a starved request is taken to have no victims.
    pub looks_for_victims: bool,
    /// The request that was last considered, and how, until the next placement or claim.
    latest: Option<(Seq, Decision)>,
    /// The nodes whose free room is not for everyone, once someone has asked.
    closed_nodes: Option<BTreeSet<NodeKey>>,
    steps: u64,
}

impl<'a> Allocator<'a> {
    /// Containers that came after the event `last_before_cycle` are never victims.
    pub fn new(timers: &'a StarvationTimers, last_before_cycle: Seq) -> Self {
        Self::costing_at(timers.now, timers, last_before_cycle)
    }

    /// Weighs victims by what they will have at stake `then`, if nothing else changes.
    pub fn costing_at(then: Time, timers: &'a StarvationTimers, last_before_cycle: Seq) -> Self {
        let terms = |pass| Eligibility::new(pass, then, last_before_cycle);
        let unprotected = Eligibility { ignores_protection: true, ..terms(Pass::CrossQueues) };
        Self {
            timers,
            strategy: VictimStrategy::Cheapest,
            free: NodeFinder::new(UsageBasis::Now),
            backfill: Backfill::new(timers.now),
            freeing: NodeFinder::new(UsageBasis::Settled),
            victims: Pass::ALL.map(|pass| VictimSearch::new(terms(pass))),
            victims_but_for_protection: VictimSearch::new(unprotected),
            is_anything_protected: None,
            has_auto_floors: None,
            last_before_cycle,
            looks_for_victims: true,
            latest: None,
            closed_nodes: None,
            steps: 0,
        }
    }

    pub fn taking(self, strategy: VictimStrategy) -> Self {
        Self { strategy, ..self }
    }

    pub fn note_change(&mut self, cluster: &Cluster, allocated: &Allocated) {
        self.latest = None;
        for &node in allocated.nodes {
            if let Some(closed) = &mut self.closed_nodes
                && cluster.nodes[node].is_crowded()
            {
                closed.insert(node);
            }
            self.free.note_change(cluster, node);
            self.freeing.note_change(cluster, node);
            self.backfill.note_change(cluster, node);
        }
        self.victims.iter_mut().for_each(|search| search.note_change(cluster, allocated));
        self.victims_but_for_protection.note_change(cluster, allocated);
    }

    /// Drops what the searches know, since the costs of victims have changed.
    pub fn forget_costs(&mut self) {
        for search in self.victims.iter_mut().chain([&mut self.victims_but_for_protection]) {
            self.steps += search.steps();
            search.start_over();
        }
    }

    /// The work done so far.
    pub fn steps(&self) -> u64 {
        let searches = self.victims.iter().chain([&self.victims_but_for_protection]);
        let searches: u64 = searches.map(VictimSearch::steps).sum();
        self.steps + self.free.steps() + self.freeing.steps() + self.backfill.steps + searches
    }

    pub(super) fn count_steps(&mut self, steps: usize) {
        self.steps += steps as u64;
    }

    pub fn decide(&mut self, cluster: &Cluster, request: &Request) -> Decision {
        let decision = self.consider(cluster, request);
        let Decision::Claim(proposal) = &decision else { return decision };
        let start = WaitStart::of(cluster, self.timers, request);
        let delay = self.delay(cluster, request, start, proposal);
        delay.map_or(decision, |reason| Decision::Wait { reason, starved: true })
    }

    /// What keeps a claim from being made just yet, for a request that began to wait at `start`.
    pub(super) fn delay(
        &self,
        cluster: &Cluster,
        request: &Request,
        start: WaitStart,
        claim: &Proposal,
    ) -> Option<WaitReason> {
        let now = self.timers.now;
        let victims = claim.selection.choice.victims;
        let conditions = |it: &Patience| it.conditions_since(cluster, request, start, now);
        if victims > 0 && cluster.apps[request.app].backoff.is_in_force(now) {
            Some(WaitReason::Backoff)
        } else if claim.patience.as_ref().is_some_and(|it| !conditions(it).are_met_at(now)) {
            Some(WaitReason::Patience)
        } else if !rate_limit::allows(cluster, now, victims) {
            Some(WaitReason::RateLimit)
        } else {
            None
        }
    }

    /// The claim that a request would make, but for back-off, patience and the rate limit.
    pub fn proposal(&mut self, cluster: &Cluster, request: &Request) -> Option<Rc<Proposal>> {
        match self.consider(cluster, request) {
            Decision::Claim(proposal) => Some(proposal),
            Decision::Place(_) | Decision::Wait { .. } => None,
        }
    }

    /// Decides, but for what would delay a claim.
    pub(super) fn consider(&mut self, cluster: &Cluster, request: &Request) -> Decision {
        let unstarved = |reason| Decision::Wait { reason, starved: false };
        if request.unclaimed() == 0 {
            return unstarved(WaitReason::Claimed);
        }
        if !request.waiting {
            return unstarved(match request.role {
                _ if !cluster.apps[request.app].awaits.is_empty() => WaitReason::Dependency,
                _ if cluster.apps[request.app].held => WaitReason::MaxRunningApps,
                Role::Follower => WaitReason::NeedsGang,
                Role::Single | Role::Lead => WaitReason::NoNode,
            });
        }
        if let Some((_, decision)) = self.latest.as_ref().filter(|(seq, _)| *seq == request.seq) {
            return decision.clone();
        }
        let decision = self.consider_waiting(cluster, request);
        self.latest = Some((request.seq, decision.clone()));
        decision
    }

    /// The request need not be one of the cluster's.
    pub(super) fn consider_waiting(&mut self, cluster: &Cluster, request: &Request) -> Decision {
        self.steps += STEPS_PER_DECISION;
        if let Some(reason) = limit_reached(cluster, request) {
            let starved = self.preemption(cluster, request).is_some();
            return Decision::Wait { reason, starved };
        }
        let within_max =
            UsageBasis::Now.fits_every_max(cluster, request.app, &cluster.ask_of(request));
        if within_max && let Some((level, room)) = self.free_room(cluster, request) {
            let may_widen = || widens_at(cluster, request, level) <= self.timers.now;
            if may_widen() || self.is_path_starved(cluster, request) {
                return Decision::Place(room);
            }
            return Decision::Wait { reason: WaitReason::LocalityWait, starved: false };
        }

        let preemption = self.preemption(cluster, request);
        let bar = bar_to_claiming(cluster, request);
        if bar.is_none()
            && self.looks_for_victims
            && let Some(preemption) = &preemption
            && let Some(selection) = self.claim(cluster, preemption)
        {
            let patience = Patience::of(cluster, self.timers, preemption, &selection);
            return Decision::Claim(Rc::new(Proposal { selection, patience }));
        }
        let reason = match (bar, &preemption) {
            _ if !within_max => WaitReason::QueueMax,
            (Some(bar), _) => bar,
            (None, None) if self.is_clock_running(cluster, request) => WaitReason::Timeout,
            (None, None) => WaitReason::NotStarved,
            (None, Some(preemption)) if self.but_for_protection(cluster, preemption).is_some() => {
                WaitReason::Protected
            }
            (None, Some(_)) => WaitReason::VictimFloor,
        };
        Decision::Wait { reason, starved: preemption.is_some() }
    }

    /// What a request may claim, if it is starved.
    pub fn preemption<'r>(
        &self,
        cluster: &Cluster,
        request: &'r Request,
    ) -> Option<PreemptionRequest<'r>> {
        let precedes =
            priority::cause_from(cluster, request).is_some_and(|at| at <= self.timers.now);
        if !precedes && !self.is_path_starved(cluster, request) {
            return None;
        }
        let claimant_path = ClaimantPath::of(cluster, request);
        let causes: Depths = claimant_path.causes(cluster, self.timers);
        (!causes.is_empty()).then(|| PreemptionRequest {
            request,
            causes,
            allowances: claimant_path.allowances(cluster, self.timers),
            over_max: UsageBasis::Settled
                .over_max(cluster, request.app, &cluster.ask_of(request))
                .collect(),
        })
    }

    fn claim(&mut self, cluster: &Cluster, preemption: &PreemptionRequest) -> Option<Selection> {
        if preemption.over_max.is_empty()
            && let Some(selection) = self.claim_nobody(cluster, preemption)
        {
            return Some(selection);
        }
        let last = self.last_pass(cluster, preemption);
        let passes = Pass::ALL.into_iter().zip(&mut self.victims).filter(|(it, _)| *it <= last);
        first_found(passes.map(|(_, search)| search.find(cluster, preemption, self.strategy)))
    }

    /// Finds room that containers which are already leaving will make, or that a reservation yields.
    fn claim_nobody(
        &mut self,
        cluster: &Cluster,
        preemption: &PreemptionRequest,
    ) -> Option<Selection> {
        let request = preemption.request;
        self.count_steps(cluster.reservations.len() / 2);
        if request.role == Role::Lead {
            let may_fit = !cluster.reservations.is_empty()
                || self.freeing.may_have_room(cluster, &request.ask);
            self.count_steps(if may_fit { STEPS_PER_NODE * cluster.nodes.len() } else { 0 });
            return may_fit.then(|| gang::claim_nobody(cluster, preemption))?;
        }
        let places =
            [self.freeing.find(cluster, request), reservation::yielding(cluster, preemption)];
        let (level, node) = places.into_iter().flatten().min_by_key(|(level, _)| *level)?;
        Some(Selection::of_nobody(cluster, request, level, node))
    }

    /// The later passes differ from the first only under `auto`, and only outside the own leaf.
    fn last_pass(&mut self, cluster: &Cluster, preemption: &PreemptionRequest) -> Pass {
        let is_auto = |(_, queue): (_, &Queue)| queue.settings.floor == Floor::Auto;
        let leaf = cluster.leaf(preemption.request.app).depth();
        if preemption.causes.iter().any(|lca_depth| lca_depth < leaf)
            && *self.has_auto_floors.get_or_insert_with(|| cluster.queues.iter().any(is_auto))
        {
            Pass::CrossQueues
        } else {
            Pass::KeepFloors
        }
    }

    pub fn but_for_protection(
        &mut self,
        cluster: &Cluster,
        preemption: &PreemptionRequest,
    ) -> Option<Selection> {
        let is_protected =
            self.is_anything_protected.get_or_insert_with(|| Protection::is_possible(cluster));
        let search = &mut self.victims_but_for_protection;
        (*is_protected && self.looks_for_victims)
            .then(|| search.find(cluster, preemption, VictimStrategy::Cheapest).selection)?
    }

    /// The room that is free for a request now, and its level. The caller checks each `max`.
    pub fn free_room(&mut self, cluster: &Cluster, request: &Request) -> Option<(Level, Room)> {
        if request.role != Role::Lead {
            let places = [self.free.find(cluster, request), self.backfill.find(cluster, request)];
            let (level, node) = places.into_iter().flatten().min_by_key(|(level, _)| *level)?;
            return Some((level, Room::Unit(node)));
        } else if cluster.reservations.is_empty() && !self.free.may_have_room(cluster, &request.ask)
        {
            return None;
        }
        self.count_steps(STEPS_PER_NODE * cluster.nodes.len());
        let gone = gone_by(cluster, request, self.timers.now);
        let is_backfill = |node| gone.is_some_and(|gone| self.backfill.takes(cluster, node, gone));
        let (level, holds) = gang::place(cluster, request, is_backfill)?;
        Some((level, Room::Gang(Rc::new(holds))))
    }

    /// The terms on which a pass of this cycle takes victims.
    pub(super) fn eligibility(&self, pass: Pass) -> Eligibility {
        Eligibility::new(pass, self.timers.now, self.last_before_cycle)
    }

    /// The nodes on which an ask that fits may yet be refused the room.
    pub(super) fn closed_nodes(&mut self, cluster: &Cluster) -> &BTreeSet<NodeKey> {
        self.closed_nodes.get_or_insert_with(|| {
            let nodes = cluster.nodes.iter();
            let closed = nodes.filter(|(_, it)| it.reserved_for.is_some() || it.is_crowded());
            closed.map(|(key, _)| key).collect()
        })
    }

    fn is_path_starved(&self, cluster: &Cluster, request: &Request) -> bool {
        let mut path = cluster.branch(request.app, 0);
        path.any(|entity| self.timers.starved(cluster, entity) != Clocks::default())
    }

    fn is_clock_running(&self, cluster: &Cluster, request: &Request) -> bool {
        let mut path = cluster.branch(request.app, 0);
        path.any(|entity| self.timers.next_timeout(cluster, entity).is_some())
            || priority::cause_from(cluster, request).is_some()
    }
}
