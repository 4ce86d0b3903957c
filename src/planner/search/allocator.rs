//! What can be done for one pending unit. Serve acts on the answer, and `explain` words it.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::node_fit::{Horizon, Room};
use super::victims::{Protection, Search, Selection, Victims, Want};
use crate::cluster::{
    Amounts, AppKey, Clocks, Cluster, Entity, Floor, Level, NodeKey, Pass, Queue, Request, Seq,
    Span, Time, WaitReason,
};
use crate::planner::policy::cause::{Forks, Ladder};
use crate::planner::policy::equivalence::Likeness;
use crate::planner::policy::floors::protects_any;
use crate::planner::policy::patience::Patience;
use crate::planner::policy::starvation::Look;
use crate::planner::steps::{observe, reserve};

#[derive(Clone)]
pub enum Verdict {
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
pub struct Served<'a> {
    pub node: NodeKey,
    pub app: AppKey,
    /// What each entity of `cluster.branch(app, 0)` had settled before.
    pub before: &'a [Amounts],
}

/// All that the advice depends on for a request that may run anywhere, if its app holds nothing.
#[derive(PartialEq, Eq, Hash)]
struct Case {
    app: Likeness,
    /// By its address, which equal asks share as a rule.
    ask: usize,
    master: bool,
    needs_master: bool,
    /// Whether the app's own clock runs, and whether it has run out.
    clock: (bool, bool),
}

/// Keeps what it learns about the nodes, so that equal asks share the work.
pub struct Advisor<'a> {
    pub look: &'a Look,
    pub takes: Victims,
    free: Room,
    freeing: Room,
    /// One search for each pass.
    victims: [Search; 3],
    /// Tells `protected` from `victim_floor`.
    victims_but_for_protection: Search,
    is_anything_protected: Option<bool>,
    has_auto_floors: Option<bool>,
    /// What was found for each case since the last change.
    verdicts: HashMap<Case, Verdict>,
}

impl<'a> Advisor<'a> {
    /// Containers that came after the event `last_before_cycle` are never victims.
    pub fn new(look: &'a Look, last_before_cycle: Seq) -> Self {
        Self::costing_at(look.now, look, last_before_cycle)
    }

    /// Weighs victims by what they will have at stake `then`, if nothing else changes.
    pub fn costing_at(then: Time, look: &'a Look, last_before_cycle: Seq) -> Self {
        let search = |pass, protection| Search::new(pass, protection, then, last_before_cycle);
        Self {
            look,
            takes: Victims::Cheapest,
            free: Room::new(Horizon::Now),
            freeing: Room::new(Horizon::Settled),
            victims: Pass::ALL.map(|pass| search(pass, Protection::Honoured)),
            victims_but_for_protection: search(Pass::CrossQueues, Protection::Ignored),
            is_anything_protected: None,
            has_auto_floors: None,
            verdicts: HashMap::default(),
        }
    }

    pub fn note_change(&mut self, cluster: &Cluster, served: &Served) {
        if !self.verdicts.is_empty() {
            self.verdicts.clear();
        }
        self.free.note_change(cluster, served.node);
        self.freeing.note_change(cluster, served.node);
        self.victims.iter_mut().for_each(|search| search.note_change(cluster, served));
        self.victims_but_for_protection.note_change(cluster, served);
    }

    pub fn advise(&mut self, cluster: &Cluster, request: &Request) -> Verdict {
        match self.consider(cluster, request) {
            Verdict::Claim(proposal) => match self.delay(cluster, request, &proposal) {
                Some(reason) => Verdict::Wait { reason, starved: true },
                None => Verdict::Claim(proposal),
            },
            verdict => verdict,
        }
    }

    /// What keeps a claim from being made just yet.
    fn delay(&self, cluster: &Cluster, request: &Request, claim: &Proposal) -> Option<WaitReason> {
        let (now, victims) = (self.look.now, claim.selection.choice.victims);
        let conditions = |it: &Patience| it.conditions_for(cluster, self.look, request);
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
            Verdict::Claim(proposal) => Some(proposal),
            Verdict::Place(_) | Verdict::Wait { .. } => None,
        }
    }

    fn consider(&mut self, cluster: &Cluster, request: &Request) -> Verdict {
        let unstarved = |reason| Verdict::Wait { reason, starved: false };
        if request.unclaimed() == 0 {
            return unstarved(WaitReason::Claimed);
        }
        if !request.waiting {
            let held = cluster.apps[request.app].held;
            return unstarved(if held { WaitReason::MaxRunningApps } else { WaitReason::NoNode });
        }
        let case = self.case(cluster, request);
        if let Some(verdict) = case.as_ref().and_then(|case| self.verdicts.get(case)) {
            return verdict.clone();
        }
        let verdict = self.consider_waiting(cluster, request);
        if let Some(case) = case.filter(|_| !matches!(verdict, Verdict::Place(_))) {
            self.verdicts.insert(case, verdict.clone());
        }
        verdict
    }

    fn case(&self, cluster: &Cluster, request: &Request) -> Option<Case> {
        let (spec, entity) = (&request.spec, Entity::App(request.app));
        let app = Likeness::of(cluster, request.app)
            .filter(|_| spec.locality.is_anywhere() && cluster.reservation(request).is_none())?;
        let clocks = [self.look.clocks(cluster, entity), self.look.starved(cluster, entity)];
        Some(Case {
            app,
            ask: Arc::as_ptr(&request.ask).addr(),
            master: spec.master,
            needs_master: cluster.apps[request.app].pending_masters > 0,
            clock: clocks.map(|clocks| clocks.fair_share.is_some()).into(),
        })
    }

    fn consider_waiting(&mut self, cluster: &Cluster, request: &Request) -> Verdict {
        if cluster.master_cap_passed(request).is_some() {
            let starved = self.want(cluster, request).is_some();
            return Verdict::Wait { reason: WaitReason::MasterShare, starved };
        }
        let within_max = Horizon::Now.fits_every_max(cluster, request.app, &request.ask);
        if within_max && let Some((level, node)) = self.free.find(cluster, request) {
            let may_widen = || widens_at(cluster, request, level) <= self.look.now;
            if may_widen() || self.is_path_starved(cluster, request) {
                return Verdict::Place(node);
            }
            return Verdict::Wait { reason: WaitReason::LocalityWait, starved: false };
        }

        let want = self.want(cluster, request);
        let bar = bar_to_claiming(cluster, request);
        if bar.is_none()
            && let Some(want) = &want
            && let Some(selection) = self.claim(cluster, want)
        {
            let patience = Patience::of(cluster, self.look, want, &selection);
            return Verdict::Claim(Rc::new(Proposal { selection, patience }));
        }
        let reason = match (bar, &want) {
            _ if !within_max => WaitReason::QueueMax,
            (Some(bar), _) => bar,
            (None, None) if self.is_clock_running(cluster, request) => WaitReason::Timeout,
            (None, None) => WaitReason::NotStarved,
            (None, Some(want)) if self.but_for_protection(cluster, want).is_some() => {
                WaitReason::Protected
            }
            (None, Some(_)) => WaitReason::VictimFloor,
        };
        Verdict::Wait { reason, starved: want.is_some() }
    }

    /// What a request may claim, if it is starved.
    pub fn want<'r>(&self, cluster: &Cluster, request: &'r Request) -> Option<Want<'r>> {
        if !self.is_path_starved(cluster, request) {
            return None;
        }
        let ladder = Ladder::of(cluster, request);
        let causes: Forks = ladder.causes(cluster, self.look);
        (!causes.is_empty()).then(|| Want {
            request,
            causes,
            leeway: ladder.leeway(|queue| self.look.starved(cluster, queue).min_share.is_some()),
            over_max: Horizon::Settled.over_max(cluster, request.app, &request.ask).collect(),
        })
    }

    fn claim(&mut self, cluster: &Cluster, want: &Want) -> Option<Selection> {
        if want.over_max.is_empty() {
            let places =
                [self.freeing.find(cluster, want.request), reserve::yielding(cluster, want)];
            if let Some((level, node)) =
                places.into_iter().flatten().min_by_key(|(level, _)| *level)
            {
                return Some(Selection::of_nobody(cluster, want.request, level, node));
            }
        }
        let last = self.last_pass(cluster, want);
        let mut passes = Pass::ALL.into_iter().zip(&mut self.victims).filter(|(it, _)| *it <= last);
        passes.find_map(|(_, search)| match self.takes {
            Victims::Cheapest => search.cheapest(cluster, want),
            Victims::Youngest => search.youngest(cluster, want),
            #[cfg(test)]
            Victims::CheapestByPlainSearch => search.plainly(cluster, want),
        })
    }

    /// The later passes differ from the first only under `auto`, and only outside the own leaf.
    fn last_pass(&mut self, cluster: &Cluster, want: &Want) -> Pass {
        let is_auto = |(_, queue): (_, &Queue)| queue.settings.floor == Floor::Auto;
        let leaf = cluster.leaf(want.request.app).depth();
        if want.causes.iter().any(|fork| fork < leaf)
            && *self.has_auto_floors.get_or_insert_with(|| cluster.queues.iter().any(is_auto))
        {
            Pass::CrossQueues
        } else {
            Pass::KeepFloors
        }
    }

    pub fn but_for_protection(&mut self, cluster: &Cluster, want: &Want) -> Option<Selection> {
        let is_protected = self.is_anything_protected.get_or_insert_with(|| protects_any(cluster));
        is_protected.then(|| self.victims_but_for_protection.cheapest(cluster, want))?
    }

    pub fn free_level(&mut self, cluster: &Cluster, request: &Request) -> Option<Level> {
        self.free.find(cluster, request).map(|(level, _)| level)
    }

    fn is_path_starved(&self, cluster: &Cluster, request: &Request) -> bool {
        let mut path = cluster.branch(request.app, 0);
        path.any(|entity| self.look.starved(cluster, entity) != Clocks::default())
    }

    fn is_clock_running(&self, cluster: &Cluster, request: &Request) -> bool {
        cluster.branch(request.app, 0).any(|entity| self.look.next_alarm(cluster, entity).is_some())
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
