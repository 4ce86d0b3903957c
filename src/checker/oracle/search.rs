//! Finds the cheapest victims by trying every set on every node.

use crate::checker::model::floors::{FloorStatus, ProposedClaim};
use crate::checker::model::quantities::approx_eq;
use crate::checker::model::victims::{Headroom, Victim};
use crate::checker::model::{Container, ContainerState, Hold, Id, Model, Request};
use crate::cluster::{Choice, Level, Pass};

#[derive(Clone, Copy, Debug)]
pub struct Cost {
    masters: u32,
    /// A wider level is worth it only to kill fewer masters.
    level: Level,
    outranking: u32,
    pub lost_work: f64,
    pub victims: u32,
    pub pass: Option<Pass>,
    /// Whether the request has waited long enough. `None` if sets that cost the same differ in that.
    pub has_waited: Option<bool>,
}

impl Cost {
    pub fn of(choice: &Choice) -> Self {
        let Choice { masters, locality: level, outranking, lost_work, victims, pass, .. } = *choice;
        Self { masters, level, outranking, lost_work, victims, pass, has_waited: None }
    }

    pub fn at_any_level(self) -> Self {
        Self { level: Level::Any, ..self }
    }

    pub fn undercuts(self, other: Self) -> bool {
        let is_tied = approx_eq(self.lost_work, other.lost_work);
        let key = |it: Self| {
            let lost_work = if is_tied { 0.0 } else { it.lost_work };
            (it.victims > 0, it.masters, it.level, it.outranking, lost_work, it.victims)
        };
        key(self) < key(other)
    }

    pub fn is_that_of(self, choice: &Choice) -> bool {
        let chosen = Self::of(choice);
        chosen.pass == self.pass && !self.undercuts(chosen) && !chosen.undercuts(self)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Protection {
    Honoured,
    Ignored,
}

impl Victim<'_> {
    pub(super) fn is_gang(&self) -> bool {
        self.containers.iter().any(|container| container.is_member)
    }

    /// Whether a claim for room on a node may take it. A gang is taken for one of its members.
    pub(super) fn is_on(&self, node: Id) -> bool {
        let is_gang = self.is_gang();
        self.containers.iter().any(|it| it.node == node && it.is_member == is_gang)
    }

    fn includes(&self, other: &Self) -> bool {
        other.containers[0].gang_app() == Some(self.app) && self.is_gang()
    }
}

/// Visits `taken` with every subset of `rest`, and says of each whether it is enough. It skips only
/// the sets that cannot be just enough, and the supersets of one for which `visit` returns false.
pub fn for_each_set<'v, 'c>(
    headroom: &mut Headroom,
    taken: &mut Vec<&'v Victim<'c>>,
    rest: &[&'v Victim<'c>],
    visit: &mut dyn FnMut(&[&'v Victim<'c>], bool) -> bool,
) {
    let is_enough = headroom.is_enough();
    if !visit(taken, is_enough) || is_enough {
        return;
    }
    let mut at_best = headroom.clone();
    rest.iter().for_each(|victim| at_best.take(victim));
    for (position, next) in rest.iter().enumerate() {
        if !at_best.is_enough() {
            return;
        }
        at_best.spare(next);
        if headroom.lacks_some_of(next) && !taken.iter().any(|victim| victim.includes(next)) {
            headroom.take(next);
            taken.push(next);
            for_each_set(headroom, taken, &rest[position + 1..], visit);
            taken.pop();
            headroom.spare(next);
        }
    }
}

impl Model<'_> {
    /// All that a request may take: whole gangs first, and then single containers, node by node.
    pub(super) fn candidates(&self, request: &Request, protection: Protection) -> Vec<Victim<'_>> {
        let may_be_taken = |container: &&Container| {
            let Some(app) = container.app else { return false };
            container.state == ContainerState::Running
                && !container.placed_this_cycle
                && (protection == Protection::Ignored || !self.is_protected(container, app))
                && self.cause_against(request, app).is_some()
        };
        let all = || self.nodes.iter().flat_map(|node| &node.containers);
        let staying = all().filter(|it| it.is_of_gang && it.state.settled_count() > 0);
        let mut candidates = self.as_victims(&staying.collect::<Vec<_>>());
        candidates.retain(|it| it.is_gang() && it.containers.iter().all(may_be_taken));
        let singles: Vec<_> = all().filter(|it| !it.is_member).filter(may_be_taken).collect();
        candidates.extend(self.as_victims(&singles));
        candidates
    }

    pub(super) fn cost(&self, victims: &[&Victim], level: Level, pass: Pass) -> Cost {
        let containers = || victims.iter().flat_map(|victim| &victim.containers);
        Cost {
            masters: containers().filter(|container| container.master).count() as u32,
            level,
            outranking: self.outranking(victims) as u32,
            lost_work: self.lost_work(victims),
            victims: containers().count() as u32,
            pass: Some(pass).filter(|_| !victims.is_empty()),
            has_waited: None,
        }
    }

    pub(super) fn cheapest_claim(&self, request: &Request, protection: Protection) -> Option<Cost> {
        let candidates = self.candidates(request, protection);
        Pass::ALL.into_iter().find_map(|pass| {
            let nodes = (0..self.nodes.len()).filter(|&id| request.may_run_on(&self.nodes[id]));
            nodes.fold(None, |best, node| self.cheapest_on(request, node, &candidates, pass, best))
        })
    }

    /// The cheaper of `best` and the cheapest legal set on one node.
    fn cheapest_on(
        &self,
        request: &Request,
        node: Id,
        candidates: &[Victim],
        pass: Pass,
        mut best: Option<Cost>,
    ) -> Option<Cost> {
        let holds = [Hold { request: request.position, node }];
        let level = request.level_of(&self.nodes[node]);
        let there: Vec<_> = candidates.iter().filter(|victim| victim.is_on(node)).collect();
        let mut consider = |victims: &[&Victim], is_enough: bool| {
            if !is_enough {
                return true;
            }
            let cost = self.cost(victims, level, pass);
            if best.is_none_or(|best| !best.undercuts(cost))
                && !self.breaks_a_floor(&self.propose(request, victims, pass), victims)
                && (!victims.is_empty() || self.slots_left(request, &self.nodes[node]) > 0)
                && self.is_just_enough(request, &holds, victims)
            {
                let own = Some(self.has_waited_for(request, victims, pass));
                let tied = best.filter(|&best| !cost.undercuts(best));
                let has_waited = own.filter(|_| tied.is_none_or(|tied| tied.has_waited == own));
                best = Some(Cost { has_waited, ..cost });
            }
            false
        };
        for_each_set(&mut self.headroom(&holds, &[]), &mut Vec::new(), &there, &mut consider);
        best
    }

    /// Whether a set that is enough has no needless victim, and gives the claim each of its nodes.
    pub(super) fn is_just_enough(
        &self,
        request: &Request,
        holds: &[Hold],
        victims: &[&Victim],
    ) -> bool {
        self.headroom(holds, victims).needless(victims).is_none()
            && holds.iter().all(|hold| self.may_claim_on(hold.node, request, victims))
    }

    pub(super) fn may_claim_on(&self, node: Id, request: &Request, victims: &[&Victim]) -> bool {
        let mut taken = victims.iter().flat_map(|victim| &victim.containers);
        self.yields_room(&self.nodes[node], request)
            || (!self.is_closed(&self.nodes[node], request) && taken.any(|it| it.node == node))
    }

    pub(super) fn breaks_a_floor(&self, proposal: &ProposedClaim, victims: &[&Victim]) -> bool {
        let mut results = victims.iter().flat_map(|victim| self.floor_results(proposal, victim));
        results.any(|result| result.status == FloorStatus::Broken)
    }
}
