//! Rule 3: what each entity on a victim's branch keeps.

use super::amounts::{Amounts, Line, exceeds, plus};
use super::{Container, Entity, Id, Request, World};
use crate::cluster::{Floor, Pass, ReasonKind};

/// A claim, as far as the floors care.
#[derive(Clone, Copy)]
pub struct Taking<'t> {
    pub request: &'t Request<'t>,
    pub victims: &'t [&'t Container<'t>],
    pub pass: Pass,
    /// Review takes every clock to have run out.
    pub clocks_aside: bool,
}

/// Where a claim leaves one entity on a victim's branch.
pub struct Standing {
    pub entity: Id,
    pub after: Amounts,
    pub floors: Floors,
}

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Floors {
    Kept,
    /// As its `floor` setting allows.
    Crossed,
    /// It is an app under `auto`, and the claim is from outside its leaf.
    Waived,
    Broken,
}

impl World<'_> {
    /// For one of the victims, a container of `app`, from that app upwards.
    pub fn standings(
        &self,
        taking: Taking,
        (victim, app): (&Container, Id),
    ) -> impl Iterator<Item = Standing> {
        let branch = self.branch(app, taking.request.app);
        branch.iter().rev().map(move |&id| {
            let (entity, size) = (&self.entities[id], &victim.size);
            let after = self.settled_without(id, taking.victims);
            let is_waived = entity.settings.floor == Floor::Auto
                && taking.pass != Pass::KeepFloors
                && id == app
                && branch.len() > 1;
            let judge = |kind: ReasonKind, line: &Line, kept: bool| {
                let before_last = || plus(&after, &self.most(id, taking.victims));
                if kept {
                    Floors::Kept
                } else if is_waived {
                    Floors::Waived
                } else if self.may_cross(taking, id, app, kind)
                    && line.is_passed_in(&before_last(), size)
                {
                    Floors::Crossed
                } else {
                    Floors::Broken
                }
            };
            let (fair, min) = (&entity.fair, &entity.min_target);
            let keeps_fair = !fair.is_over(&after) && fair.is_met_in(&after, size);
            let keeps_min = !min.is_over(&after) || !min.counts_some_of(size);
            let floors = judge(ReasonKind::FairShare, fair, keeps_fair).max(judge(
                ReasonKind::MinShare,
                min,
                keeps_min,
            ));
            Standing { entity: id, after, floors }
        })
    }

    /// In each resource, the most that any one victim under an entity holds.
    fn most(&self, entity: Id, victims: &[&Container]) -> Amounts {
        let own = || victims.iter().filter(|victim| self.is_under(entity, victim));
        let most = |kind: usize| own().map(|victim| victim.size[kind]).max().unwrap_or(0);
        (0..self.kinds.len()).map(most).collect()
    }

    fn may_cross(&self, taking: Taking, id: Id, victim_app: Id, floor: ReasonKind) -> bool {
        let (request, entity) = (taking.request, &self.entities[id]);
        let theirs = self.branch(victim_app, request.app);
        let ours = self.branch(request.app, victim_app);
        let from_outside = id == victim_app && theirs.len() > 1;
        let is_modest = |&own: &Id| {
            let own = &self.entities[own];
            !own.fair.is_passed(&plus(&own.load.settled, &request.ask))
        };
        let stays_fuller = || {
            let (own, after) = (&self.entities[ours[0]], self.settled_without(id, taking.victims));
            exceeds(entity.fair.fullness(&after), own.fair.fullness(&own.load.settled))
        };
        match entity.settings.floor {
            Floor::App => false,
            Floor::Queue => from_outside,
            Floor::None => from_outside || ours.iter().all(is_modest),
            Floor::Auto if id == victim_app || taking.pass != Pass::CrossQueues => false,
            Floor::Auto if self.is_covered(request, ours, taking.clocks_aside) => true,
            Floor::Auto if floor == ReasonKind::MinShare => false,
            Floor::Auto => id != theirs[0] || (is_modest(&ours[0]) && stays_fuller()),
        }
    }

    /// Whether a guarantee on the claimant's `branch` has room for the whole ask.
    pub fn is_covered(&self, request: &Request, branch: &[Id], clocks_aside: bool) -> bool {
        let ask = &request.ask;
        let stays_within =
            |line: &Line, it: &Entity| !line.is_passed_in(&plus(&it.load.settled, ask), ask);
        let within_min =
            |it: &Entity| it.min_target.counts_some_of(ask) && stays_within(&it.min_target, it);
        (0..branch.len()).any(|last| {
            let queue = &self.entities[branch[last]];
            let mut above = branch[..last].iter().map(|&id| &self.entities[id]);
            (clocks_aside || queue.is_starved(ReasonKind::MinShare, self.now))
                && self.is_owed(request, &branch[..=last], ReasonKind::MinShare)
                && within_min(queue)
                && above.all(|up| within_min(up) || stays_within(&up.fair, up))
        })
    }
}
