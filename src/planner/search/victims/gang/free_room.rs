//! The nodes on which a member of a gang needs no victim, from the best fit down.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::trial::Trial;
use crate::cluster::{Level, NodeKey, Reach, Request};
use crate::planner::policy::preemption::PreemptionRequest;
use crate::planner::policy::reservation::{is_closed_to, yields};
use crate::planner::policy::room::UsageBasis;
use crate::planner::search::node_fit::Fit;

/// Which room a gang may have.
pub enum Access<'a> {
    /// Room that is free now. The function tells whether another's reserved node takes the gang.
    Placement(&'a mut dyn FnMut(NodeKey) -> bool),
    /// Also room that will be free.
    Claim(&'a PreemptionRequest<'a>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reserved {
    ByTheGang,
    Not,
    ByAnother,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Offer {
    is_later: bool,
    level: Level,
    reserved: Reserved,
    fit: Fit,
}

pub struct FreeRoom<'a> {
    part: &'a Request,
    reach: Reach,
    access: Access<'a>,
    offers: BinaryHeap<Reverse<Offer>>,
}

impl<'a> FreeRoom<'a> {
    pub fn new(trial: &Trial, part: &'a Request, nodes: &[NodeKey], access: Access<'a>) -> Self {
        let mut room =
            Self { part, reach: trial.cluster.reach(part), access, offers: BinaryHeap::new() };
        nodes.iter().for_each(|&node| room.offer(trial, node));
        room
    }

    /// The caller must report each node on which victims make room. It may be in another domain.
    pub fn note_change(&mut self, trial: &Trial, node: NodeKey) {
        if trial.is_in_domain(node) {
            self.offer(trial, node);
        }
    }

    pub fn best_fit(&self) -> Option<Fit> {
        self.offers.peek().map(|Reverse(offer)| offer.fit)
    }

    /// A node that takes a member fits the next one better still, so it stays first until it is full.
    pub fn next(&mut self, trial: &Trial) -> Option<(Level, NodeKey)> {
        loop {
            let Reverse(offer) = *self.offers.peek()?;
            if self
                .current_offer(trial, offer.fit.node)
                .is_some_and(|it| it.is_later == offer.is_later)
            {
                return Some((offer.level, offer.fit.node));
            }
            self.offers.pop();
            self.offer(trial, offer.fit.node);
        }
    }

    fn offer(&mut self, trial: &Trial, node: NodeKey) {
        let offer = self.current_offer(trial, node);
        self.offers.extend(offer.map(Reverse));
    }

    fn current_offer(&mut self, trial: &Trial, key: NodeKey) -> Option<Offer> {
        let (cluster, ask) = (trial.cluster, &self.part.ask);
        let node = &cluster.nodes[key];
        let free = |basis, kind| {
            node.capacity[kind].saturating_sub(trial.earlier.taken(cluster, key, basis, kind))
        };
        let fits = |basis| ask.kinds.all(|kind| ask[kind] <= free(basis, kind));
        let basis = match self.access {
            _ if !fits(UsageBasis::Settled) => return None,
            _ if fits(UsageBasis::Now) => UsageBasis::Now,
            Access::Placement(_) => return None,
            Access::Claim(_) => UsageBasis::Settled,
        };
        let booking = trial.earlier.nodes.get(&key);
        let has_victim = booking.is_some_and(|booking| booking.victims > 0);
        let has_slot =
            node.has_slot_for(ask) && booking.is_none_or(|it| it.members < node.free_slots());
        if !has_slot || !self.reach.may_run_on(node) {
            return None;
        }
        let reserved = match (node.reserved_for, &mut self.access) {
            (None, _) => Reserved::Not,
            (Some(holder), _) if cluster.requests[holder].app == self.part.app => {
                Reserved::ByTheGang
            }
            (Some(_), Access::Placement(is_backfill)) => {
                is_backfill(key).then_some(Reserved::ByAnother)?
            }
            (Some(holder), Access::Claim(claim)) => ((has_victim
                && !is_closed_to(cluster, holder, claim))
                || yields(cluster, holder, claim))
            .then_some(Reserved::ByAnother)?,
        };
        Some(Offer {
            is_later: matches!(basis, UsageBasis::Settled),
            level: self.reach.level_of(node),
            reserved,
            fit: Fit::given(cluster, key, ask, |kind| free(basis, kind)),
        })
    }
}
