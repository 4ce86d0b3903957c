//! What can be done for one pending unit. The Allocate step acts on the answer, and `explain` words
//! it.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::allocated::Allocated;
use super::node_fit::NodeFinder;
use super::victims::{VictimSearch, VictimStrategy, first_found};
use crate::cluster::{
    Clocks, Cluster, Entity, Floor, Level, NodeKey, Pass, Queue, Request, Seq, Span, Time,
    WaitReason,
};
use crate::planner::policy::cause::{ClaimantPath, Depths};
use crate::planner::policy::eligibility::{Eligibility, Protection};
use crate::planner::policy::equivalence::EquivalenceClass;
use crate::planner::policy::patience::Patience;
use crate::planner::policy::preemption::{PreemptionRequest, Selection};
use crate::planner::policy::room::UsageBasis;
use crate::planner::policy::starvation::StarvationTimers;
use crate::planner::policy::{rate_limit, reservation};

#[derive(Clone)]
pub enum Decision {
    Place(NodeKey),
    Claim(Rc<Proposal>),
    Wait { reason: WaitReason, starved: bool },
}

/// A claim that the rules on victims allow, which may still have to wait.
pub struct Proposal {
    pub selection: Selection,
    pub patience: Option<Patience>,
}

/// All that the decision depends on for a request that may run anywhere, if its app holds nothing.
#[derive(PartialEq, Eq, Hash)]
struct DecisionKey {
    app: EquivalenceClass,
    /// The address of the ask, which equal asks usually share.
    ask: usize,
    master: bool,
    needs_master: bool,
    /// Whether the app's own clock runs, and whether it has run out.
    clock: (bool, bool),
}

/// Decides for the units of one cycle. It keeps what it learns, so that equal asks share work.
pub struct Allocator<'a> {
    pub timers: &'a StarvationTimers,
    strategy: VictimStrategy,
    free: NodeFinder,
    /// Finds the room that containers which are already leaving will make.
    freeing: NodeFinder,
    /// Each pass has its own search.
    victims: [VictimSearch; 3],
    /// This search tells the reason `protected` from `victim_floor`.
    victims_but_for_protection: VictimSearch,
    is_anything_protected: Option<bool>,
    has_auto_floors: Option<bool>,
    /// The decisions since the last placement or claim.
    decisions: HashMap<DecisionKey, Decision>,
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
            freeing: NodeFinder::new(UsageBasis::Settled),
            victims: Pass::ALL.map(|pass| VictimSearch::new(terms(pass))),
            victims_but_for_protection: VictimSearch::new(unprotected),
            is_anything_protected: None,
            has_auto_floors: None,
            decisions: HashMap::default(),
        }
    }

    pub fn taking(self, strategy: VictimStrategy) -> Self {
        Self { strategy, ..self }
    }

    pub fn note_change(&mut self, cluster: &Cluster, allocated: &Allocated) {
        if !self.decisions.is_empty() {
            self.decisions.clear();
        }
        self.free.note_change(cluster, allocated.node);
        self.freeing.note_change(cluster, allocated.node);
        self.victims.iter_mut().for_each(|search| search.note_change(cluster, allocated));
        self.victims_but_for_protection.note_change(cluster, allocated);
    }

    pub fn decide(&mut self, cluster: &Cluster, request: &Request) -> Decision {
        match self.consider(cluster, request) {
            Decision::Claim(proposal) => match self.delay(cluster, request, &proposal) {
                Some(reason) => Decision::Wait { reason, starved: true },
                None => Decision::Claim(proposal),
            },
            decision => decision,
        }
    }

    /// What keeps a claim from being made just yet.
    fn delay(&self, cluster: &Cluster, request: &Request, claim: &Proposal) -> Option<WaitReason> {
        let now = self.timers.now;
        let victims = claim.selection.choice.victims;
        let conditions = |it: &Patience| it.conditions_for(cluster, self.timers, request);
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

    fn consider(&mut self, cluster: &Cluster, request: &Request) -> Decision {
        let unstarved = |reason| Decision::Wait { reason, starved: false };
        if request.unclaimed() == 0 {
            return unstarved(WaitReason::Claimed);
        }
        if !request.waiting {
            let held = cluster.apps[request.app].held;
            return unstarved(if held { WaitReason::MaxRunningApps } else { WaitReason::NoNode });
        }
        let key = self.cache_key(cluster, request);
        if let Some(decision) = key.as_ref().and_then(|key| self.decisions.get(key)) {
            return decision.clone();
        }
        let decision = self.consider_waiting(cluster, request);
        if let Some(key) = key.filter(|_| !matches!(decision, Decision::Place(_))) {
            self.decisions.insert(key, decision.clone());
        }
        decision
    }

    fn cache_key(&self, cluster: &Cluster, request: &Request) -> Option<DecisionKey> {
        let spec = &request.spec;
        let entity = Entity::App(request.app);
        let app = EquivalenceClass::of(cluster, request.app)
            .filter(|_| spec.locality.is_anywhere() && cluster.reservation(request).is_none())?;
        let clocks = [self.timers.clocks(cluster, entity), self.timers.starved(cluster, entity)];
        Some(DecisionKey {
            app,
            ask: Arc::as_ptr(&request.ask).addr(),
            master: spec.master,
            needs_master: cluster.apps[request.app].pending_masters > 0,
            clock: clocks.map(|clocks| clocks.fair_share.is_some()).into(),
        })
    }

    fn consider_waiting(&mut self, cluster: &Cluster, request: &Request) -> Decision {
        if cluster.slot_limit_reached(cluster.apps[request.app].queue).is_some() {
            let starved = self.preemption(cluster, request).is_some();
            return Decision::Wait { reason: WaitReason::SlotShare, starved };
        }
        if cluster.master_cap_passed(request).is_some() {
            let starved = self.preemption(cluster, request).is_some();
            return Decision::Wait { reason: WaitReason::MasterShare, starved };
        }
        let within_max = UsageBasis::Now.fits_every_max(cluster, request.app, &request.ask);
        if within_max && let Some((level, node)) = self.free.find(cluster, request) {
            let may_widen = || widens_at(cluster, request, level) <= self.timers.now;
            if may_widen() || self.is_path_starved(cluster, request) {
                return Decision::Place(node);
            }
            return Decision::Wait { reason: WaitReason::LocalityWait, starved: false };
        }

        let preemption = self.preemption(cluster, request);
        let bar = bar_to_claiming(cluster, request);
        if bar.is_none()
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
        if !self.is_path_starved(cluster, request) {
            return None;
        }
        let claimant_path = ClaimantPath::of(cluster, request);
        let causes: Depths = claimant_path.causes(cluster, self.timers);
        (!causes.is_empty()).then(|| PreemptionRequest {
            request,
            causes,
            allowances: claimant_path
                .allowances(|queue| self.timers.starved(cluster, queue).min_share.is_some()),
            over_max: UsageBasis::Settled.over_max(cluster, request.app, &request.ask).collect(),
        })
    }

    fn claim(&mut self, cluster: &Cluster, preemption: &PreemptionRequest) -> Option<Selection> {
        if preemption.over_max.is_empty() {
            let places = [
                self.freeing.find(cluster, preemption.request),
                reservation::yielding(cluster, preemption),
            ];
            if let Some((level, node)) =
                places.into_iter().flatten().min_by_key(|(level, _)| *level)
            {
                return Some(Selection::of_nobody(cluster, preemption.request, level, node));
            }
        }
        let last = self.last_pass(cluster, preemption);
        let passes = Pass::ALL.into_iter().zip(&mut self.victims).filter(|(it, _)| *it <= last);
        first_found(passes.map(|(_, search)| search.find(cluster, preemption, self.strategy)))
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
        is_protected
            .then(|| search.find(cluster, preemption, VictimStrategy::Cheapest).selection)?
    }

    pub fn free_level(&mut self, cluster: &Cluster, request: &Request) -> Option<Level> {
        self.free.find(cluster, request).map(|(level, _)| level)
    }

    fn is_path_starved(&self, cluster: &Cluster, request: &Request) -> bool {
        let mut path = cluster.branch(request.app, 0);
        path.any(|entity| self.timers.starved(cluster, entity) != Clocks::default())
    }

    fn is_clock_running(&self, cluster: &Cluster, request: &Request) -> bool {
        cluster
            .branch(request.app, 0)
            .any(|entity| self.timers.next_timeout(cluster, entity).is_some())
    }
}

/// When a request has waited long enough to be placed at `level`.
pub fn widens_at(cluster: &Cluster, request: &Request, level: Level) -> Time {
    let tighter = request.spec.locality.levels().iter().filter(|&&other| other < level).count();
    request.made_at + Span::from_millis(cluster.config.locality_wait.millis() * tighter as i64)
}

/// The cluster's usage as a fraction of its capacity, in the resource where that is highest.
pub fn utilization(cluster: &Cluster) -> f64 {
    let kinds = cluster.capacity.positive().into_iter();
    kinds.map(|kind| cluster.usage[kind] as f64 / cluster.capacity[kind] as f64).fold(0.0, f64::max)
}

fn bar_to_claiming(cluster: &Cluster, request: &Request) -> Option<WaitReason> {
    let preemption = &cluster.config.preemption;
    if !preemption.kills() || utilization(cluster) < preemption.utilization_threshold {
        Some(WaitReason::PreemptionOff)
    } else if !request.spec.master && cluster.apps[request.app].pending_masters > 0 {
        Some(WaitReason::NeedsMaster)
    } else {
        None
    }
}
