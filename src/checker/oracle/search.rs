//! Finds the cheapest victims by trying every set on every node.

use crate::checker::model::floors::{FloorStatus, ProposedClaim};
use crate::checker::model::quantities::approx_eq;
use crate::checker::model::{Container, ContainerState, Model, Node, Request};
use crate::cluster::{Choice, Level, Pass};

#[derive(Clone, Copy, Debug)]
pub struct Cost {
    masters: u32,
    /// A wider level is worth it only to kill fewer masters.
    level: Level,
    lost_work: f64,
    pub victims: u32,
    pub pass: Option<Pass>,
    /// Whether the request has waited long enough. `None` if sets that cost the same differ in that.
    pub has_waited: Option<bool>,
}

impl Cost {
    fn undercuts(self, other: Self) -> bool {
        let lost_work =
            if approx_eq(self.lost_work, other.lost_work) { other } else { self }.lost_work;
        (self.victims > 0, self.masters, self.level, lost_work, self.victims)
            < (other.victims > 0, other.masters, other.level, other.lost_work, other.victims)
    }

    pub fn is_that_of(self, choice: &Choice) -> bool {
        let Choice { masters, locality: level, lost_work, victims, pass, .. } = *choice;
        let chosen = Self { masters, level, lost_work, victims, ..self };
        pass == self.pass && !self.undercuts(chosen) && !chosen.undercuts(self)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Protection {
    Honoured,
    Ignored,
}

struct Search<'s> {
    model: &'s Model<'s>,
    request: &'s Request<'s>,
    pass: Pass,
    best: Option<Cost>,
}

impl Model<'_> {
    pub(super) fn cheapest_claim(&self, request: &Request, protection: Protection) -> Option<Cost> {
        let may_be_taken = |container: &&Container| {
            let Some(app) = container.app else { return false };
            container.state == ContainerState::Running
                && !container.placed_this_cycle
                && (protection == Protection::Ignored || !self.is_protected(container, app))
                && self.cause(request, self.branch(request.app, app)).is_some()
        };
        Pass::ALL.into_iter().find_map(|pass| {
            let mut search = Search { model: self, request, pass, best: None };
            for node in self.nodes.iter().filter(|node| request.may_run_on(node)) {
                let candidates: Vec<_> = node.containers.iter().filter(may_be_taken).collect();
                search.extend(node, &mut Vec::new(), &candidates);
            }
            search.best
        })
    }
}

impl<'s> Search<'s> {
    /// Tries `victims` with every subset of `rest`. It skips only the sets that cannot be enough,
    /// and the supersets of one that is.
    fn extend(
        &mut self,
        node: &Node,
        victims: &mut Vec<&'s Container<'s>>,
        rest: &[&'s Container<'s>],
    ) {
        if self.model.is_enough(self.request, node, victims) {
            return self.consider(node, victims);
        }
        if !self.model.is_enough(self.request, node, &[victims, rest].concat()) {
            return;
        }
        for (position, next) in rest.iter().enumerate() {
            victims.push(next);
            self.extend(node, victims, &rest[position + 1..]);
            victims.pop();
        }
    }

    fn consider(&mut self, node: &Node, victims: &[&'s Container<'s>]) {
        let model = self.model;
        let request = self.request;
        let pass = self.pass;
        let cost = Cost {
            masters: victims.iter().filter(|victim| victim.master).count() as u32,
            level: request.level_of(node),
            lost_work: model.lost_work(victims),
            victims: victims.len() as u32,
            pass: Some(pass).filter(|_| !victims.is_empty()),
            has_waited: None,
        };
        if self.best.is_none_or(|best| !best.undercuts(cost))
            && !model.breaks_a_floor(ProposedClaim { request, victims, pass, ignore_clocks: false })
            && (!victims.is_empty()
                || (model.yields_room(node, request) && model.has_slot(request, node)))
            && model.needless_victim(request, node, victims).is_none()
        {
            let own = Some(model.has_waited_for(request, victims, pass));
            let tied = self.best.filter(|&best| !cost.undercuts(best));
            let has_waited = own.filter(|_| tied.is_none_or(|tied| tied.has_waited == own));
            self.best = Some(Cost { has_waited, ..cost });
        }
    }
}

impl Model<'_> {
    pub(super) fn breaks_a_floor(&self, proposal: ProposedClaim) -> bool {
        let owned = proposal.victims.iter().filter_map(|&victim| Some((victim, victim.app?)));
        owned
            .flat_map(|it| self.floor_results(proposal, it))
            .any(|it| it.status == FloorStatus::Broken)
    }
}
