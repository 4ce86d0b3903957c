//! The floors: what each entity on a victim's branch must keep.

use super::quantities::{Quantities, Threshold, exceeds, plus};
use super::{Container, Entity, Id, Model, Request};
use crate::cluster::{Floor, Pass, ReasonKind};

/// The parts of a claim that the floors depend on.
#[derive(Clone, Copy)]
pub struct ProposedClaim<'t> {
    pub request: &'t Request<'t>,
    pub victims: &'t [&'t Container<'t>],
    pub pass: Pass,
    /// Treats every starvation clock as having run out, as the review of a standing claim does.
    pub ignore_clocks: bool,
}

/// Where a claim leaves one entity on a victim's branch.
pub struct FloorResult {
    pub entity: Id,
    pub after: Quantities,
    pub status: FloorStatus,
}

/// The variants are ordered from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FloorStatus {
    Kept,
    /// The entity ends under a floor, and its `floor` setting allows that.
    Crossed,
    /// The entity is an app under `auto`, and the claim is from outside its leaf.
    Waived,
    Broken,
}

impl Model<'_> {
    /// The result for each entity on one victim's branch, from its `app` upwards.
    pub fn floor_results(
        &self,
        proposal: ProposedClaim,
        (victim, app): (&Container, Id),
    ) -> impl Iterator<Item = FloorResult> {
        let branch = self.branch(app, proposal.request.app);
        branch.iter().rev().map(move |&id| {
            let entity = &self.entities[id];
            let size = &victim.size;
            let after = self.settled_without(id, proposal.victims);
            let is_waived = entity.settings.floor == Floor::Auto
                && proposal.pass != Pass::KeepFloors
                && id == app
                && branch.len() > 1;
            let judge = |kind: ReasonKind, threshold: &Threshold, kept: bool| {
                let before_last = || plus(&after, &self.largest_victim(id, proposal.victims));
                if kept {
                    FloorStatus::Kept
                } else if is_waived {
                    FloorStatus::Waived
                } else if self.may_cross(proposal, id, app, kind)
                    && threshold.is_exceeded_in(&before_last(), size)
                {
                    FloorStatus::Crossed
                } else {
                    FloorStatus::Broken
                }
            };
            let fair = &entity.fair;
            let min = &entity.min_target;
            let keeps_fair = !fair.is_unmet(&after) && fair.is_met_in(&after, size);
            let keeps_min = !min.is_unmet(&after) || !min.counts_some_of(size);
            let fair_status = judge(ReasonKind::FairShare, fair, keeps_fair);
            let min_status = judge(ReasonKind::MinShare, min, keeps_min);
            FloorResult { entity: id, after, status: fair_status.max(min_status) }
        })
    }

    /// In each resource, the most that any one victim under an entity holds.
    fn largest_victim(&self, entity: Id, victims: &[&Container]) -> Quantities {
        let own = || victims.iter().filter(|victim| self.is_under(entity, victim));
        let largest =
            |resource: usize| own().map(|victim| victim.size[resource]).max().unwrap_or(0);
        (0..self.resources.len()).map(largest).collect()
    }

    fn may_cross(
        &self,
        proposal: ProposedClaim,
        id: Id,
        victim_app: Id,
        floor: ReasonKind,
    ) -> bool {
        let request = proposal.request;
        let entity = &self.entities[id];
        let theirs = self.branch(victim_app, request.app);
        let ours = self.branch(request.app, victim_app);
        let from_outside = id == victim_app && theirs.len() > 1;
        let stays_within_share = |&own: &Id| {
            let own = &self.entities[own];
            !own.fair.is_exceeded(&plus(&own.load.settled, &request.ask))
        };
        let stays_fuller = || {
            let own = &self.entities[ours[0]];
            let after = self.settled_without(id, proposal.victims);
            exceeds(entity.fair.fullness(&after), own.fair.fullness(&own.load.settled))
        };
        match entity.settings.floor {
            Floor::App => false,
            Floor::Queue => from_outside,
            Floor::None => from_outside || ours.iter().all(stays_within_share),
            Floor::Auto if id == victim_app || proposal.pass != Pass::CrossQueues => false,
            Floor::Auto if self.is_covered(request, ours, proposal.ignore_clocks) => true,
            Floor::Auto if floor == ReasonKind::MinShare => false,
            Floor::Auto => id != theirs[0] || (stays_within_share(&ours[0]) && stays_fuller()),
        }
    }

    /// Whether a guarantee on the claimant's `branch` has room for the whole ask.
    pub fn is_covered(&self, request: &Request, branch: &[Id], ignore_clocks: bool) -> bool {
        let ask = &request.ask;
        let stays_within = |threshold: &Threshold, it: &Entity| {
            !threshold.is_exceeded_in(&plus(&it.load.settled, ask), ask)
        };
        let within_min =
            |it: &Entity| it.min_target.counts_some_of(ask) && stays_within(&it.min_target, it);
        (0..branch.len()).any(|last| {
            let queue = &self.entities[branch[last]];
            let mut above = branch[..last].iter().map(|&id| &self.entities[id]);
            (ignore_clocks || queue.is_starved(ReasonKind::MinShare, self.now))
                && self.is_owed(request, &branch[..=last], ReasonKind::MinShare)
                && within_min(queue)
                && above.all(|up| within_min(up) || stays_within(&up.fair, up))
        })
    }
}
