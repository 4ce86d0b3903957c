//! The victims that one pass may take for a request.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use super::cost::Cost;
use crate::checker::model::sets::Protection;
use crate::checker::model::victims::Victim;
use crate::checker::model::{Id, Model, Request};
use crate::cluster::Pass;

pub struct Candidate<'m> {
    pub victim: Victim<'m>,
    pub cost: Cost,
    /// Candidates of one class can replace each other in any set, and differ only in cost.
    pub class: usize,
}

pub struct Candidates<'m> {
    /// The cheapest comes first.
    all: Vec<Candidate<'m>>,
    /// The positions of those that have a container on each node.
    by_node: BTreeMap<Id, BTreeSet<usize>>,
}

impl<'m> Candidates<'m> {
    /// A victim that breaks a floor by itself does so in every set, and is left out.
    pub fn of(model: &'m Model, request: &Request, pass: Pass) -> Self {
        let mut victims = model.candidates(request, Protection::Honoured);
        victims.retain(|it| !model.breaks_a_floor(&model.propose(request, &[it], pass), &[it]));

        let terms = model.propose(request, &[], pass);
        let mut classes = BTreeMap::new();
        let candidate = |victim: Victim<'m>| {
            let (app, first) = (victim.app, victim.containers[0]);
            let has_own_floor = first.is_of_gang || !model.is_waived(&terms, app);
            let owner = if has_own_floor { app } else { model.leaf(app) };
            let key = (owner, first.node, first.is_of_gang, victim.is_gang(), victim.size.clone());
            let next = classes.len();
            let class = *classes.entry(key).or_insert(next);
            Candidate { cost: Cost::of(model, &victim), class, victim }
        };
        let mut all: Vec<_> = victims.into_iter().map(candidate).collect();
        all.sort_by(|one, other| one.cost.partial_cmp(&other.cost).unwrap_or(Ordering::Equal));

        let mut by_node = BTreeMap::<_, BTreeSet<_>>::new();
        for (position, candidate) in all.iter().enumerate() {
            for container in &candidate.victim.containers {
                by_node.entry(container.node).or_default().insert(position);
            }
        }
        Self { all, by_node }
    }

    /// Those with a container on any of the nodes, the cheapest first.
    pub fn on(&self, nodes: impl IntoIterator<Item = Id>) -> Vec<&Candidate<'m>> {
        let positions = nodes.into_iter().filter_map(|node| self.by_node.get(&node)).flatten();
        positions.collect::<BTreeSet<_>>().into_iter().map(|&at| &self.all[at]).collect()
    }
}
