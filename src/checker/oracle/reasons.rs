//! Works out why a request waits.

use std::cell::LazyCell;

use super::greedy::Certainty::{self, Maybe, Never, Surely};
use super::greedy::LocalityWait;
use super::search::Cost;
use crate::checker::model::sets::Protection;
use crate::checker::model::{Entity, Model, Request};
use crate::cluster::{Pass, ReasonKind, Role, WaitReason, WordEnum};

impl Model<'_> {
    /// The first reason that applies. One that only may apply is accepted if the planner gives it.
    pub(super) fn wait_reason(
        &self,
        request: &Request,
        planner_says: Option<WaitReason>,
    ) -> WaitReason {
        use WaitReason::*;
        let applies = |reason| match (reason, request.role) {
            (Claimed, Role::Lead) => Certainty::of(request.claims > 0),
            (Claimed, _) => Certainty::of(request.claims >= request.pending()),
            (Dependency, _) => Certainty::of(!self.entities[request.app].awaits.is_empty()),
            (MaxRunningApps, _) => Certainty::of(self.entities[request.app].held),
            (NeedsGang, role) => Certainty::of(role == Role::Follower),
            (NoNode, _) => Certainty::of(!self.is_waiting(request)),
            (SlotShare, _) => Certainty::of(self.is_out_of_slots(request)),
            (MasterShare, _) => Certainty::of(self.is_over_master_cap(request)),
            (QueueMax, _) => Certainty::of(!self.fits_every_max(request)),
            (PreemptionOff, _) => Certainty::of(self.is_preemption_off(request)),
            (NeedsMaster, _) => Certainty::of(self.needs_master(request)),
            (Timeout, _) => {
                Certainty::of(!self.is_starved(request) && self.is_counting_down(request))
            }
            (NotStarved, _) => Certainty::of(!self.is_starved(request)),
            (VictimFloor, _) => Surely,
            (_, Role::Lead) => self.applies_to_gang(request, reason),
            _ => Certainty::of(self.applies_to_unit(request, reason, planner_says)),
        };
        let is_given = |&reason: &WaitReason| match applies(reason) {
            Surely => true,
            Maybe => planner_says == Some(reason),
            Never => false,
        };
        let mut all = WaitReason::ALL.iter().copied();
        all.find(is_given).expect("the last reason always applies")
    }

    fn is_counting_down(&self, request: &Request) -> bool {
        let runs = |entity: &Entity| {
            [ReasonKind::FairShare, ReasonKind::MinShare].into_iter().any(|kind| {
                matches!(entity.clock(kind), (Some(_), Some(_)))
                    && !entity.is_starved(kind, self.now)
            })
        };
        let timeout = self.entities[request.app].settings.fair_share_timeout.0;
        self.path(request.app).any(runs)
            || (timeout.is_some() && self.outranks_a_holder(request.app))
    }

    fn applies_to_unit(
        &self,
        request: &Request,
        reason: WaitReason,
        planner_says: Option<WaitReason>,
    ) -> bool {
        match reason {
            WaitReason::NextCycle => self.decide(request, planner_says).is_some(),
            WaitReason::LocalityWait => self.level_with_room(request).is_some(),
            WaitReason::Protected => self.cheapest_claim(request, Protection::Ignored).is_some(),
            _ => self
                .allowed_claim(request)
                .is_some_and(|cost| self.delay(request, cost, planner_says) == Some(reason)),
        }
    }

    fn applies_to_gang(&self, lead: &Request, reason: WaitReason) -> Certainty {
        let finds = |protection| {
            let passes = Pass::ALL.into_iter();
            passes.map(|pass| self.finds_in(lead, pass, protection)).max().unwrap_or(Never)
        };
        let claims =
            LazyCell::new(
                || if self.may_claim(lead) { finds(Protection::Honoured) } else { Never },
            );
        let may_be_impatient = || {
            self.entities[lead.app].settings.patience > 0.0
                && self.finds_in(lead, Pass::KeepFloors, Protection::Honoured) != Surely
        };
        let has_limit = self.config.preemption.max_victims_per_minute.is_some();
        match reason {
            WaitReason::NextCycle => {
                let places = self.places_gang(lead, LocalityWait::Honoured);
                let may_wait = || {
                    self.is_backing_off(lead)
                        || has_limit
                        || may_be_impatient()
                        || self.places_gang(lead, LocalityWait::Ignored) != Never
                };
                match *claims {
                    Surely if may_wait() => places.max(Maybe),
                    claims => places.max(claims),
                }
            }
            WaitReason::LocalityWait => self.places_gang(lead, LocalityWait::Ignored),
            WaitReason::Backoff if self.is_backing_off(lead) => *claims,
            WaitReason::Patience if may_be_impatient() && has_limit => Maybe.min(*claims),
            WaitReason::Patience if may_be_impatient() => *claims,
            WaitReason::RateLimit if has_limit => *claims,
            WaitReason::Protected => finds(Protection::Ignored),
            _ => Never,
        }
    }

    /// Why the claim of a unit must wait, if it must. Where equally cheap sets of victims differ in
    /// patience, the planner may have taken either, so its answer is accepted.
    pub(super) fn delay(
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
}
