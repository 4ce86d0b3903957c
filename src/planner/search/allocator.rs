//! What can be done for one pending unit. Serve acts on the answer, and `explain` words it.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::node_fit::{NodeFinder, UsageBasis};
use super::victims::{PreemptionRequest, Protection, Search, Selection, Victims};
use crate::cluster::{
    Amounts, AppKey, Clocks, Cluster, Entity, Floor, Level, NodeKey, Pass, Queue, Request, Seq,
    Span, Time, WaitReason,
};
use crate::planner::policy::cause::{ClaimantPath, Depths};
use crate::planner::policy::equivalence::EquivalenceClass;
use crate::planner::policy::floors::protects_any;
use crate::planner::policy::patience::Patience;
use crate::planner::policy::starvation::StarvationTimers;
use crate::planner::steps::{observe, reserve};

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

/// A unit that was placed or claimed for.
pub struct Allocated<'a> {
    pub node: NodeKey,
    pub app: AppKey,
    /// What each entity of `cluster.branch(app, 0)` had settled before.
    pub before: &'a [Amounts],
}

/// All that the advice depends on for a request that may run anywhere, if its app holds nothing.
#[derive(PartialEq, Eq, Hash)]
struct DecisionKey {
    app: EquivalenceClass,
    /// By its address, which equal asks share as a rule.
    ask: usize,
    master: bool,
    needs_master: bool,
    /// Whether the app's own clock runs, and whether it has run out.
    clock: (bool, bool),
}

/// Keeps what it learns about the nodes, so that equal asks share the work.
pub struct Allocator<'a> {
    pub timers: &'a StarvationTimers,
    pub takes: Victims,
    free: NodeFinder,
    freeing: NodeFinder,
    /// One search for each pass.
    victims: [Search; 3],
    /// Tells `protected` from `victim_floor`.
    victims_but_for_protection: Search,
    is_anything_protected: Option<bool>,
    has_auto_floors: Option<bool>,
    /// What was found for each case since the last change.
    decisions: HashMap<DecisionKey, Decision>,
}

impl<'a> Allocator<'a> {
    /// Containers that came after the event `last_before_cycle` are never victims.
    pub fn new(timers: &'a StarvationTimers, last_before_cycle: Seq) -> Self {
        Self::costing_at(timers.now, timers, last_before_cycle)
    }

    /// Weighs victims by what they will have at stake `then`, if nothing else changes.
    pub fn costing_at(then: Time, timers: &'a StarvationTimers, last_before_cycle: Seq) -> Self {
        let search = |pass, protection| Search::new(pass, protection, then, last_before_cycle);
        Self {
            timers,
            takes: Victims::Cheapest,
            free: NodeFinder::new(UsageBasis::Now),
            freeing: NodeFinder::new(UsageBasis::Settled),
            victims: Pass::ALL.map(|pass| search(pass, Protection::Honoured)),
            victims_but_for_protection: search(Pass::CrossQueues, Protection::Ignored),
            is_anything_protected: None,
            has_auto_floors: None,
            decisions: HashMap::default(),
        }
    }

    pub fn note_change(&mut self, cluster: &Cluster, served: &Allocated) {
        if !self.decisions.is_empty() {
            self.decisions.clear();
        }
        self.free.note_change(cluster, served.node);
        self.freeing.note_change(cluster, served.node);
        self.victims.iter_mut().for_each(|search| search.note_change(cluster, served));
        self.victims_but_for_protection.note_change(cluster, served);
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
        let (now, victims) = (self.timers.now, claim.selection.choice.victims);
        let conditions = |it: &Patience| it.conditions_for(cluster, self.timers, request);
        if victims > 0 && cluster.apps[request.app].backoff.is_in_force(now) {
            Some(WaitReason::Backoff)
        } else if claim.patience.as_ref().is_some_and(|it| !conditions(it).are_met_at(now)) {
            Some(WaitReason::Patience)
        } else if !observe::allows(cluster, now, victims) {
            Some(WaitReason::RateLimit)
        } else {
            None
        }
    }

    /// The claim that a request would make, but for back-off, patience and the brake.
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
        let case = self.case(cluster, request);
        if let Some(decision) = case.as_ref().and_then(|case| self.decisions.get(case)) {
            return decision.clone();
        }
        let decision = self.consider_waiting(cluster, request);
        if let Some(case) = case.filter(|_| !matches!(decision, Decision::Place(_))) {
            self.decisions.insert(case, decision.clone());
        }
        decision
    }

    fn case(&self, cluster: &Cluster, request: &Request) -> Option<DecisionKey> {
        let (spec, entity) = (&request.spec, Entity::App(request.app));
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
            leeway: claimant_path
                .leeway(|queue| self.timers.starved(cluster, queue).min_share.is_some()),
            over_max: UsageBasis::Settled.over_max(cluster, request.app, &request.ask).collect(),
        })
    }

    fn claim(&mut self, cluster: &Cluster, preemption: &PreemptionRequest) -> Option<Selection> {
        if preemption.over_max.is_empty() {
            let places = [
                self.freeing.find(cluster, preemption.request),
                reserve::yielding(cluster, preemption),
            ];
            if let Some((level, node)) =
                places.into_iter().flatten().min_by_key(|(level, _)| *level)
            {
                return Some(Selection::of_nobody(cluster, preemption.request, level, node));
            }
        }
        let last = self.last_pass(cluster, preemption);
        let mut passes = Pass::ALL.into_iter().zip(&mut self.victims).filter(|(it, _)| *it <= last);
        passes.find_map(|(_, search)| match self.takes {
            Victims::Cheapest => search.cheapest(cluster, preemption),
            Victims::Youngest => search.youngest(cluster, preemption),
            #[cfg(test)]
            Victims::CheapestByPlainSearch => search.plainly(cluster, preemption),
        })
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
        let is_protected = self.is_anything_protected.get_or_insert_with(|| protects_any(cluster));
        is_protected.then(|| self.victims_but_for_protection.cheapest(cluster, preemption))?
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
