//! Lower bounds on what room costs. They ignore the floors, and may take a fraction of a victim.

use super::candidates::{Candidate, Candidates};
use super::cost::Cost;
use crate::checker::model::quantities::{add, zeros};
use crate::checker::model::victims::Shortfall;
use crate::checker::model::{Container, Id, Model, Request};

/// Room for one more unit of a request on a node.
pub struct Seat {
    pub node: Id,
    /// How many units of the request the node must hold before this one.
    pub after: usize,
    /// The least work that this unit adds to what is at stake on the node.
    pub work: f64,
}

/// The least that meeting every shortfall from `candidates` could cost, if they can meet it at all.
pub fn least_cost(
    model: &Model,
    shortfalls: &[Shortfall],
    candidates: &[&Candidate],
) -> Option<Cost> {
    let mut least = Cost::NOTHING;
    for shortfall in shortfalls {
        let offers = candidates.iter().map(|it| (model.relief(&it.victim, shortfall), it.cost));
        let offers: Vec<_> = offers.filter(|&(amount, _)| amount > 0).collect();
        // Whole victims free only multiples of their common divisor.
        let step = offers.iter().map(|&(amount, _)| amount).reduce(gcd)?;
        let needed = (shortfall.amount + step - 1) / step * step;
        let price = |of: fn(&Cost) -> f64| {
            cheapest_fill(needed, offers.iter().map(|(amount, cost)| (*amount, of(cost))))
        };
        let count = |of| price(of).map(|price| (price - 1e-6).ceil() as u32);
        least.masters = least.masters.max(count(|it| it.masters.into())?);
        least.outranking = least.outranking.max(count(|it| it.outranking.into())?);
        least.victims = least.victims.max(count(|it| it.victims.into())?);
        least.work = least.work.max(price(|it| it.work)?);
    }
    Some(least)
}

/// The seats of one node for up to `units` of a request, and the steps that they took. Each costs
/// no less than the one before. A victim gang counts for its containers here alone, so that the
/// seats of different nodes add up.
pub fn seats(
    model: &Model,
    candidates: &Candidates,
    (request, units): (&Request, usize),
    node: Id,
) -> (Vec<Seat>, usize) {
    let containers = candidates.on([node]).into_iter().flat_map(|it| &it.victim.containers);
    let here: Vec<&Container> = containers.copied().filter(|it| it.node == node).collect();
    let least_work = |room: &[i64]| {
        let lacking = model.nodes[node].lacking(room).into_iter().enumerate();
        lacking.filter(|&(_, amount)| amount > 0).try_fold(0.0, |most: f64, (resource, amount)| {
            let offers = here.iter().map(|it| (it.size[resource], model.work_at_stake(it)));
            Some(most.max(cheapest_fill(amount, offers)?))
        })
    };
    let mut seats = Vec::<Seat>::new();
    let (mut room, mut paid) = (zeros(model.resources.len()), 0.0);
    for after in 0..units {
        add(&mut room, &request.unit, 1);
        let Some(total) = least_work(&room) else { break };
        let work = seats.last().map_or(0.0, |last| last.work).max(total - paid);
        seats.push(Seat { node, after, work });
        paid = total;
    }
    let steps = (seats.len() + 1) * (here.len() + 1);
    (seats, steps)
}

/// The price of `needed`, bought at the best rates from offers of an amount for a price.
fn cheapest_fill(mut needed: i64, offers: impl Iterator<Item = (i64, f64)>) -> Option<f64> {
    let offers = offers.filter(|&(amount, _)| amount > 0);
    let mut rates: Vec<_> = offers.map(|(amount, price)| (price / amount as f64, amount)).collect();
    rates.sort_by(|one, other| one.0.total_cmp(&other.0));
    let mut price = 0.0;
    for (rate, amount) in rates {
        let bought = amount.min(needed);
        price += rate * bought as f64;
        needed -= bought;
    }
    (needed == 0).then_some(price)
}

fn gcd(one: i64, other: i64) -> i64 {
    if other == 0 { one } else { gcd(other, one % other) }
}
