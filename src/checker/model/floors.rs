//! The floors: what each entity on a victim's branch must keep.

use std::collections::BTreeMap;

use super::quantities::{Quantities, Threshold, add, exceeds, plus, zeros};
use super::victims::Victim;
use super::{Entity, Id, Model, Request};
use crate::cluster::{Floor, Pass, ReasonKind};

/// The parts of a claim that the floors depend on.
pub struct ProposedClaim<'t> {
    request: &'t Request<'t>,
    pass: Pass,
    /// Treats every starvation clock as having run out, as the review of a standing claim does.
    pub ignore_clocks: bool,
    losses: BTreeMap<Id, Loss>,
}

/// What a claim takes from one entity.
struct Loss {
    /// What it has settled with the victims gone.
    after: Quantities,
    /// In each resource, the most that any one victim under it holds.
    largest: Quantities,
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
    /// The entity is an app of lower priority, or is one under `auto` and the claim is from outside
    /// its leaf.
    Waived,
    Broken,
}

impl Model<'_> {
    pub fn propose<'t>(
        &self,
        request: &'t Request<'t>,
        victims: &[&Victim],
        pass: Pass,
    ) -> ProposedClaim<'t> {
        let mut losses = BTreeMap::new();
        for victim in victims {
            for &id in self.branch(victim.app, request.app) {
                let Loss { after, largest } = losses.entry(id).or_insert_with(|| Loss {
                    after: self.entities[id].load.settled.clone(),
                    largest: zeros(self.resources.len()),
                });
                add(after, &victim.size, -1);
                largest
                    .iter_mut()
                    .zip(&victim.size)
                    .for_each(|(most, &own)| *most = own.max(*most));
            }
        }
        ProposedClaim { request, pass, ignore_clocks: false, losses }
    }

    /// The result for each entity on the branch of one of the victims, from its app upwards.
    pub fn floor_results(
        &self,
        proposal: &ProposedClaim,
        victim: &Victim,
    ) -> impl Iterator<Item = FloorResult> {
        let (request, app, size) = (proposal.request, victim.app, &victim.size);
        let branch = self.branch(app, request.app);
        branch.iter().rev().map(move |&id| {
            let entity = &self.entities[id];
            let Loss { after, largest } = &proposal.losses[&id];
            let is_waived = id == app && self.is_waived(proposal, app);
            let judge = |kind: ReasonKind, threshold: &Threshold, kept: bool| {
                if kept {
                    FloorStatus::Kept
                } else if is_waived {
                    FloorStatus::Waived
                } else if self.may_cross(proposal, id, app, kind)
                    && threshold.is_exceeded_in(&plus(after, largest), size)
                {
                    FloorStatus::Crossed
                } else {
                    FloorStatus::Broken
                }
            };
            let fair = &entity.fair;
            let min = &entity.min_target;
            let keeps_fair = !fair.is_unmet(after) && fair.is_met_in(after, size);
            let keeps_min = !min.is_unmet(after) || !min.counts_some_of(size);
            let fair_status = judge(ReasonKind::FairShare, fair, keeps_fair);
            let min_status = judge(ReasonKind::MinShare, min, keeps_min);
            FloorResult { entity: id, after: after.clone(), status: fair_status.max(min_status) }
        })
    }

    /// Whether a victim's app has no floor against the claim.
    pub fn is_waived(&self, proposal: &ProposedClaim, app: Id) -> bool {
        let request = proposal.request;
        let is_outranked = self.outranks(request.app, app)
            && (proposal.ignore_clocks || self.may_pull_rank(request));
        is_outranked
            || (self.entities[app].settings.floor == Floor::Auto
                && proposal.pass != Pass::KeepFloors
                && self.branch(app, request.app).len() > 1)
    }

    fn may_cross(
        &self,
        proposal: &ProposedClaim,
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
            let after = &proposal.losses[&id].after;
            exceeds(entity.fair.fullness(after), own.fair.fullness(&own.load.settled))
        };
        match entity.settings.floor {
            Floor::App | Floor::Unrecognized(_) => false,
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
