//! Works out where the planner may miss for a gang.
//!
//! It gives each member in turn a node, and never goes back. So it may miss exactly if some series
//! of such steps leaves a member with no node, and it must not where every series succeeds.

use std::cell::Cell;
use std::collections::BTreeSet;

use super::search::for_each_set;
use crate::checker::model::sets::Protection;
use crate::checker::model::victims::Victim;
use crate::checker::model::{Container, Hold, Id, Model, Request};
use crate::cluster::Pass;

/// A search that has tried so many steps gives the planner the benefit of the doubt.
const MAX_STEPS: usize = 500;

/// Whether something can happen, and whether nothing else can.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    Never,
    Maybe,
    Surely,
}

impl Certainty {
    pub fn of(is_so: bool) -> Self {
        if is_so { Self::Surely } else { Self::Never }
    }
}

/// Whether a unit must wait for each wider level of its locality.
#[derive(Clone, Copy, PartialEq)]
pub enum LocalityWait {
    Honoured,
    Ignored,
}

/// The steps of a claim in one pass and one domain.
struct Steps<'s> {
    model: &'s Model<'s>,
    lead: &'s Request<'s>,
    pass: Pass,
    domain: &'s [Id],
    candidates: &'s [Victim<'s>],
    tried: Cell<usize>,
}

impl Model<'_> {
    pub(super) fn places_gang(&self, lead: &Request, wait: LocalityWait) -> Certainty {
        let access = self.access(lead, self.nodes.iter());
        let fits = |layout: &[Hold]| {
            let is_open = |hold: &Hold| {
                let (request, node) = (&self.requests[hold.request], &self.nodes[hold.node]);
                self.units_that_fit(request, node, &access) > 0
                    && (wait == LocalityWait::Ignored
                        || self.has_relaxed_to(lead, request.level_of(node)))
            };
            layout.iter().all(is_open)
                && self.rooms(layout).iter().all(|(&node, room)| self.nodes[node].has_room(room))
        };
        let members = self.members(lead.app);
        if !self.fits_every_max(lead) || !self.layouts(lead.app).iter().any(|it| fits(it)) {
            Certainty::Never
        } else if self.domains(lead.app).iter().all(|it| can_strand(&members, it, &fits)) {
            Certainty::Maybe
        } else {
            Certainty::Surely
        }
    }

    /// Whether the search for victims succeeds in one pass.
    pub(super) fn finds_in(&self, lead: &Request, pass: Pass, protection: Protection) -> Certainty {
        let candidates = &self.candidates(lead, protection);
        let members = self.members(lead.app);
        let can_miss =
            |domain: &Vec<Id>| {
                Steps { model: self, lead, pass, domain, candidates, tried: Cell::new(0) }
                    .can_strand(&[], &members, &[])
            };
        if !self.has_gang_claim(lead, pass, protection) {
            Certainty::Never
        } else if self.domains(lead.app).iter().all(can_miss) {
            Certainty::Maybe
        } else {
            Certainty::Surely
        }
    }
}

/// Whether placing `members` one by one can leave one of them with no node.
fn can_strand(members: &[Id], domain: &[Id], fits: &dyn Fn(&[Hold]) -> bool) -> bool {
    let mut layouts = BTreeSet::from([Vec::new()]);
    for &request in members {
        for placed in std::mem::take(&mut layouts) {
            let longer =
                domain.iter().map(|&node| [&placed[..], &[Hold { request, node }]].concat());
            let mut steps: Vec<_> = longer.filter(|layout| fits(layout)).collect();
            if steps.is_empty() {
                return true;
            }
            steps.iter_mut().for_each(|layout| layout.sort_unstable());
            layouts.extend(steps);
        }
    }
    false
}

impl<'s> Steps<'s> {
    /// Whether claiming for `rest` one by one can leave a member with no node.
    fn can_strand(&self, held: &[Hold], rest: &[Id], warned: &[&'s Container<'s>]) -> bool {
        let model = self.model;
        let Some((&request, rest)) = rest.split_first() else { return false };
        if self.tried.replace(self.tried.get() + 1) >= MAX_STEPS {
            return true;
        }
        let nodes =
            self.domain.iter().filter(|&&it| model.requests[request].may_run_on(&model.nodes[it]));
        let mut steps = Vec::new();
        for &node in nodes {
            let layout = [held, &[Hold { request, node }]].concat();
            let sets = self.further_victims(&layout, node, warned);
            steps.extend(sets.into_iter().map(|all| (layout.clone(), all)));
        }
        // A member takes new victims only if it has no room without them.
        if steps.iter().any(|(_, all)| all.len() == warned.len()) {
            steps.retain(|(_, all)| all.len() == warned.len());
        }
        steps.is_empty() || steps.iter().any(|(layout, all)| self.can_strand(layout, rest, all))
    }

    /// `warned` with each set on a node that makes just enough room for the last of `layout`.
    fn further_victims(
        &self,
        layout: &[Hold],
        node: Id,
        warned: &[&'s Container<'s>],
    ) -> Vec<Vec<&'s Container<'s>>> {
        let Self { model, lead, pass, .. } = *self;
        let is_new =
            |container: &&Container| warned.iter().all(|it| !std::ptr::eq(*it, *container));
        let still_there = |victim: &Victim<'s>| {
            let left: Vec<_> = victim.containers.iter().copied().filter(is_new).collect();
            model.as_victims(&left).pop()
        };
        let there = self.candidates.iter().filter(|victim| victim.is_on(node));
        let there: Vec<_> = there.filter_map(still_there).collect();
        let earlier = model.as_victims(warned);
        let start = model.headroom(layout, &Vec::from_iter(&earlier));
        let mut sets = Vec::new();
        let mut consider = |further: &[&Victim<'s>], is_enough: bool| {
            if is_enough {
                let mut headroom = start.clone();
                further.iter().for_each(|victim| headroom.take(victim));
                let new = further.iter().flat_map(|victim| &victim.containers);
                let all: Vec<_> = warned.iter().chain(new).copied().collect();
                let victims = model.as_victims(&all);
                let victims = Vec::from_iter(&victims);
                if headroom.needless(further).is_none()
                    && model.may_claim_on(node, lead, &victims)
                    && !model.breaks_a_floor(&model.propose(lead, &victims, pass), &victims)
                {
                    sets.push(all);
                }
            }
            true
        };
        for_each_set(&mut start.clone(), &mut Vec::new(), &Vec::from_iter(&there), &mut consider);
        sets
    }
}
