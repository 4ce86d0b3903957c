//! Tries every way of giving nodes and victims to the members of a gang.

use super::search::{Cost, for_each_set};
use crate::checker::model::sets::Protection;
use crate::checker::model::victims::Victim;
use crate::checker::model::{Hold, Id, Model, Request};
use crate::cluster::{Level, Pass};

impl Model<'_> {
    /// The ways in which the nodes could hold a gang when empty. Equal members are not permuted.
    pub(super) fn layouts(&self, app: Id) -> Vec<Vec<Hold>> {
        let in_domain = |domain: Vec<Id>| {
            self.members(app).into_iter().fold(vec![Vec::new()], |layouts, request| {
                let longer = layouts.iter().flat_map(|layout: &Vec<Hold>| {
                    domain
                        .iter()
                        .filter_map(move |&node| self.extended(layout, Hold { request, node }))
                });
                longer.collect()
            })
        };
        self.domains(app).into_iter().flat_map(in_domain).collect()
    }

    fn extended(&self, layout: &[Hold], next: Hold) -> Option<Vec<Hold>> {
        let is_in_order =
            layout.last().is_none_or(|&last| last.request != next.request || last <= next);
        let node = &self.nodes[next.node];
        let longer = [layout, &[next]].concat();
        let fits = is_in_order
            && self.requests[next.request].may_run_on(node)
            && node.could_hold(&self.rooms(&longer)[&next.node]);
        fits.then_some(longer)
    }

    /// Lowers `best` to the cheapest legal set of a pass for one layout. The floors allow every subset
    /// of a set that they allow, so a set that breaks one is not extended.
    fn search_layout(
        &self,
        (lead, pass): (&Request, Pass),
        layout: &[Hold],
        candidates: &[Victim],
        best: &mut Option<Cost>,
        any_will_do: bool,
    ) {
        let is_there = |victim: &&Victim| layout.iter().any(|hold| victim.is_on(hold.node));
        let there: Vec<_> = candidates.iter().filter(is_there).collect();
        let mut consider = |victims: &[&Victim], is_enough: bool| {
            let cost = self.cost(victims, Level::Any, pass);
            let is_promising = best.is_none_or(|best| !any_will_do && cost.undercuts(best))
                && !self.breaks_a_floor(&self.propose(lead, victims, pass), victims);
            if is_promising && is_enough && self.is_just_enough(lead, layout, victims) {
                *best = Some(cost);
            }
            is_promising
        };
        for_each_set(&mut self.headroom(layout, &[]), &mut Vec::new(), &there, &mut consider);
    }

    /// The cheapest legal set of a pass for any of `layouts`, unless `bound` is no dearer. The
    /// locality level plays no part in the cost.
    pub(super) fn cheapest_gang_claim(
        &self,
        (lead, pass): (&Request, Pass),
        layouts: &[Vec<Hold>],
        bound: Option<Cost>,
    ) -> Option<Cost> {
        let candidates = self.candidates(lead, Protection::Honoured);
        let mut best = bound;
        for layout in layouts {
            self.search_layout((lead, pass), layout, &candidates, &mut best, false);
        }
        best
    }

    pub(super) fn has_gang_claim(
        &self,
        lead: &Request,
        pass: Pass,
        protection: Protection,
    ) -> bool {
        let candidates = self.candidates(lead, protection);
        self.layouts(lead.app).iter().any(|layout| {
            let mut found = None;
            self.search_layout((lead, pass), layout, &candidates, &mut found, true);
            found.is_some()
        })
    }
}
