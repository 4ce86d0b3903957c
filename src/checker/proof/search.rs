//! Branch and bound for the cheapest legal set of one pass.
//!
//! It *seats* one unit on a node, *covers* what that node then lacks with victims, and goes on to
//! the next unit. A single request is a gang of one. A branch is left only if its bound cannot win,
//! or if it breaks a floor, since the floors allow every subset of a set that they allow.

use std::collections::BTreeSet;

use super::bounds::{Seat, least_cost, seats};
use super::candidates::{Candidate, Candidates};
use super::cost::Cost;
use crate::checker::model::victims::{Limit, Shortfall, Victim};
use crate::checker::model::{Hold, Id, Model, Request};
use crate::cluster::Pass;

/// The search recurses once for each unit and each victim, so the stack is a part of its budget.
const MAX_DEPTH: usize = 1_000;

pub struct Budget {
    /// It is `None` once a search has been cut short.
    steps: Option<u64>,
}

struct Spent;

impl Budget {
    pub fn new(steps: u64) -> Self {
        Self { steps: Some(steps) }
    }

    pub fn is_spent(&self) -> bool {
        self.steps.is_none()
    }

    fn spend(&mut self, steps: usize) -> Result<(), Spent> {
        self.steps = self.steps.and_then(|left| left.checked_sub(steps as u64));
        self.steps.map(drop).ok_or(Spent)
    }
}

/// A legal claim that the search has found.
pub struct Rival<'m> {
    pub holds: Vec<Hold>,
    pub victims: Vec<Victim<'m>>,
    pub cost: Cost,
}

/// The units of one request, with their seats from the cheapest.
struct Part {
    request: Id,
    units: usize,
    seats: Vec<Seat>,
}

/// What is left to seat: so many `units` of the first part, from its seat `from` on, and then the
/// other parts.
#[derive(Clone, Copy)]
struct Unseated<'p> {
    parts: &'p [Part],
    units: usize,
    from: usize,
}

impl<'p> Unseated<'p> {
    fn all(parts: &'p [Part]) -> Self {
        Self { parts, units: parts.first().map_or(0, |part| part.units), from: 0 }
    }

    fn after(self, seat: usize) -> Self {
        match self.units {
            1 => Self::all(&self.parts[1..]),
            units => Self { units: units - 1, from: seat + 1, ..self },
        }
    }
}

pub struct Search<'s, 'm> {
    model: &'m Model<'m>,
    request: &'s Request<'s>,
    pass: Pass,
    candidates: &'s Candidates<'m>,
    budget: &'s mut Budget,
    /// A gang's set is no better for being cheaper if its members are further than this from where
    /// they want to be.
    max_distance: usize,
    to_beat: Option<Cost>,
    best: Option<Rival<'m>>,
    holds: Vec<Hold>,
    taken: Vec<&'s Candidate<'m>>,
}

impl<'m> Search<'_, 'm> {
    /// The cheapest legal set of a pass that beats the given cost and holds, if any are given. If the
    /// budget runs out, it is the cheapest that was found by then.
    pub fn cheapest(
        model: &'m Model<'m>,
        request: &Request,
        pass: Pass,
        to_beat: Option<(Cost, &[Hold])>,
        budget: &mut Budget,
    ) -> Option<Rival<'m>> {
        let layout = to_beat.filter(|_| request.leads_a_gang());
        let mut search = Search {
            model,
            request,
            pass,
            candidates: &Candidates::of(model, request, pass),
            budget,
            max_distance: layout.map_or(usize::MAX, |(_, holds)| model.distance(holds)),
            to_beat: to_beat.map(|(cost, _)| cost),
            best: None,
            holds: Vec::new(),
            taken: Vec::new(),
        };
        // The budget itself remembers that it was spent.
        _ = search.try_domains();
        search.best
    }
}

impl<'s, 'm> Search<'s, 'm> {
    fn try_domains(&mut self) -> Result<(), Spent> {
        let (model, request) = (self.model, self.request);
        let (domains, wanted) = if request.leads_a_gang() {
            let members = model.members(request.app);
            let wanted = members.chunk_by(Id::eq).map(|alike| (alike[0], alike.len())).collect();
            (model.domains(request.app), wanted)
        } else {
            (vec![(0..model.nodes.len()).collect()], vec![(request.position, 1)])
        };
        for domain in domains {
            let parts = wanted.iter().map(|&(request, units)| self.part(request, units, &domain));
            let parts: Vec<_> = parts.collect::<Result<_, _>>()?;
            if parts.iter().all(|part| part.seats.len() >= part.units) {
                self.seat(Unseated::all(&parts))?;
            }
        }
        Ok(())
    }

    fn part(&mut self, request: Id, units: usize, domain: &[Id]) -> Result<Part, Spent> {
        let (model, own) = (self.model, &self.model.requests[request]);
        let mut part = Part { request, units, seats: Vec::new() };
        for &id in domain {
            let node = &model.nodes[id];
            let is_open =
                model.yields_room(node, self.request) || !model.is_closed(node, self.request);
            if own.may_run_on(node) && is_open {
                let (seats, steps) = seats(model, self.candidates, (own, units), id);
                self.budget.spend(steps)?;
                part.seats.extend(seats);
            }
        }
        part.seats.sort_by(|one, other| one.work.total_cmp(&other.work));
        Ok(part)
    }

    /// Tries each seat for the next unit. Equal units are not permuted.
    fn seat(&mut self, unseated: Unseated) -> Result<(), Spent> {
        let Some(Part { request, seats, .. }) = unseated.parts.first() else {
            self.keep_if_legal();
            return Ok(());
        };
        // The victims so far may have paid for the seats on their nodes.
        let containers = self.taken.iter().flat_map(|it| &it.victim.containers);
        let paid_nodes: BTreeSet<_> = containers.map(|it| it.node).collect();
        let is_paid = |seat: &&Seat| paid_nodes.contains(&seat.node);
        let mut paid = seats[unseated.from..].iter().filter(is_paid).count();
        self.budget.spend(seats.len() - unseated.from)?;

        for position in unseated.from..(seats.len() + 1).saturating_sub(unseated.units) {
            self.step(unseated.units)?;
            let unpaid = seats[position..].iter().filter(|seat| !is_paid(seat));
            let cheapest = unpaid.take(unseated.units.saturating_sub(paid));
            if !self.could_win(Cost::of_work(cheapest.map(|seat| seat.work).sum())) {
                break;
            }
            let seat = &seats[position];
            paid -= usize::from(is_paid(&seat));
            let hold = Hold { request: *request, node: seat.node };
            if self.holds.iter().filter(|&&other| other == hold).count() == seat.after {
                self.holds.push(hold);
                self.make_room(seat.node, unseated.after(position))?;
                self.holds.pop();
            }
        }
        Ok(())
    }

    /// A victim on any node of the claim may meet a `max`, so those wait for the last unit.
    fn make_room(&mut self, node: Id, unseated: Unseated) -> Result<(), Spent> {
        if self.model.distance(&self.holds) > self.max_distance {
            return Ok(());
        }
        let shortfalls = self.shortfalls(unseated);
        let mut candidates = if shortfalls.iter().any(|it| matches!(it.limit, Limit::Max(_))) {
            self.candidates.on(self.holds.iter().map(|hold| hold.node))
        } else {
            self.candidates.on([node])
        };
        self.budget.spend(candidates.len() * (self.taken.len() + 1))?;
        candidates.retain(|it| !self.taken.iter().any(|taken| taken.victim.overlaps(&it.victim)));
        self.cover(&candidates, unseated)
    }

    /// Tries each way of meeting the shortfalls from `candidates`, which it takes in their order.
    fn cover(&mut self, candidates: &[&'s Candidate<'m>], unseated: Unseated) -> Result<(), Spent> {
        let model = self.model;
        let shortfalls = self.shortfalls(unseated);
        if shortfalls.is_empty() {
            return self.seat(unseated);
        }
        self.budget.spend(candidates.len())?;
        // A set with a dearer one of a class in place of the cheapest is never the better.
        let mut tried = BTreeSet::new();
        for (position, &next) in candidates.iter().enumerate() {
            if shortfalls.iter().all(|it| model.relief(&next.victim, it) == 0)
                || !tried.insert(next.class)
                || self.taken.iter().any(|taken| taken.victim.overlaps(&next.victim))
            {
                continue;
            }
            let rest = &candidates[position..];
            self.step(rest.len() * shortfalls.len())?;
            if !least_cost(model, &shortfalls, rest).is_some_and(|least| self.could_win(least)) {
                break;
            }
            self.taken.push(next);
            if self.could_win(Cost::NOTHING) && self.keeps_the_floors() {
                self.cover(&rest[1..], unseated)?;
            }
            self.taken.pop();
        }
        Ok(())
    }

    fn keep_if_legal(&mut self) {
        let (model, victims) = (self.model, self.victims());
        let is_on_a_node = |victim: &&Victim| self.holds.iter().any(|it| victim.is_on(it.node));
        let has_slot = |hold: &Hold| {
            model.slots_left(&model.requests[hold.request], &model.nodes[hold.node]) > 0
                || victims.iter().any(|victim| victim.is_on(hold.node))
        };
        if self.could_win(Cost::NOTHING)
            && victims.iter().all(is_on_a_node)
            && self.holds.iter().all(has_slot)
            && model.is_just_enough(self.request, &self.holds, &victims)
        {
            let (holds, cost) = (self.holds.clone(), self.cost());
            self.to_beat = Some(cost);
            self.best =
                Some(Rival { holds, victims: victims.into_iter().cloned().collect(), cost });
        }
    }

    /// Pays for one branch, whose every question goes through the units and the victims so far.
    fn step(&mut self, own: usize) -> Result<(), Spent> {
        let depth = self.holds.len() + self.taken.len();
        self.budget.spend(if depth < MAX_DEPTH { own + depth } else { usize::MAX })
    }

    fn shortfalls(&self, unseated: Unseated) -> Vec<Shortfall> {
        let mut all = self.model.headroom(&self.holds, &self.victims()).shortfalls();
        all.retain(|it| unseated.parts.is_empty() || matches!(it.limit, Limit::Capacity(_)));
        all
    }

    fn keeps_the_floors(&self) -> bool {
        let victims = self.victims();
        !self.model.breaks_a_floor(&self.model.propose(self.request, &victims, self.pass), &victims)
    }

    fn could_win(&self, more: Cost) -> bool {
        self.to_beat.is_none_or(|to_beat| (self.cost() + more).advantage_over(to_beat).is_some())
    }

    fn cost(&self) -> Cost {
        let level = match self.holds[..] {
            [] if !self.request.leads_a_gang() => self.request.tightest_level(),
            _ => self.model.level_of_claim(self.request, &self.holds),
        };
        self.taken.iter().map(|it| it.cost).sum::<Cost>().at(level)
    }

    fn victims(&self) -> Vec<&'s Victim<'m>> {
        self.taken.iter().map(|it| &it.victim).collect()
    }
}
