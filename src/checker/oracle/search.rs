//! Finds the cheapest victims by trying every set on every node.

use crate::checker::model::quantities::approx_eq;
use crate::checker::model::sets::Protection;
use crate::checker::model::victims::{Headroom, Victim};
use crate::checker::model::{Hold, Id, Model, Request};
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
        if headroom.lacks_some_of(next) && !taken.iter().any(|victim| victim.overlaps(next)) {
            headroom.take(next);
            taken.push(next);
            for_each_set(headroom, taken, &rest[position + 1..], visit);
            taken.pop();
            headroom.spare(next);
        }
    }
}

impl Model<'_> {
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
        Pass::ALL.into_iter().find_map(|pass| self.cheapest_in(request, &candidates, pass))
    }

    pub(super) fn cheapest_in(
        &self,
        request: &Request,
        candidates: &[Victim],
        pass: Pass,
    ) -> Option<Cost> {
        let nodes = (0..self.nodes.len()).filter(|&id| request.may_run_on(&self.nodes[id]));
        nodes.fold(None, |best, node| self.cheapest_on(request, node, candidates, pass, best))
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
}
