//! What a unit lacks on a node, and what each possible victim does about that.

use super::candidate::{Candidate, WholeGang};
use crate::cluster::{Amounts, AppKey, NodeKey};
use crate::planner::policy::cost::Cost;
use crate::planner::policy::floors::Loss;
use crate::planner::policy::preemption::VictimSet;

/// An amount of one resource that the victims at this LCA depth or deeper must hold between them.
#[derive(Clone, Copy)]
pub struct Need {
    pub depth: usize,
    /// Whether only what is on the node counts. A `max` gains from the whole of a gang.
    pub is_of_node: bool,
    pub kind: usize,
    pub amount: u64,
}

impl Need {
    pub fn met_by(&self, loss: &Loss) -> u64 {
        self.met_by_amounts(loss.lca_depth, &loss.size.amounts)
    }

    fn met_by_amounts(&self, lca_depth: usize, amounts: &Amounts) -> u64 {
        if lca_depth >= self.depth { amounts[self.kind].min(self.amount) } else { 0 }
    }
}

/// A container, or a whole gang, that would help this claimant.
#[derive(Clone, Copy)]
pub struct Useful<'c> {
    /// For a gang, this is any of its members on the node.
    pub candidate: &'c Candidate,
    pub gang: Option<&'c WholeGang>,
    pub loss: Loss<'c>,
    pub cost: Cost,
}

impl Useful<'_> {
    pub fn gives(&self, need: &Need) -> u64 {
        let on_node =
            self.gang.filter(|_| need.is_of_node).map(|it| it.on_node(self.candidate.spot.0));
        need.met_by_amounts(self.loss.lca_depth, on_node.unwrap_or(&self.loss.size.amounts))
    }

    /// An elastic unit is a part of its gang, so a set cannot have both.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.gang_app().is_some()
            && self.gang_app() == other.gang_app()
            && (self.gang.is_some() || other.gang.is_some())
    }

    pub fn gang_app(&self) -> Option<AppKey> {
        (self.gang.is_some() || self.candidate.is_elastic).then_some(self.loss.app)
    }
}

pub fn victim_set<'c>(node: NodeKey, chosen: impl Iterator<Item = &'c Useful<'c>>) -> VictimSet {
    let (mut victims, mut cost) = (Vec::new(), Cost::default());
    let mut chosen: Vec<_> = chosen.collect();
    chosen.sort_unstable_by_key(|it| it.candidate.spot.1);
    for it in chosen {
        match it.gang {
            Some(gang) => victims.extend(gang.parts.iter().map(|&(spot, _, cost)| (spot, cost))),
            None => victims.push((it.candidate.spot, it.cost)),
        }
        cost = cost + it.cost;
    }
    VictimSet { node, victims, cost }
}

/// Whether the last of `chosen` overlaps none of those before.
pub fn is_disjoint(chosen: &[usize], useful: &[Useful]) -> bool {
    let Some((&last, before)) = chosen.split_last() else { return true };
    !before.iter().any(|&index| useful[index].overlaps(&useful[last]))
}
