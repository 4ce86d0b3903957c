//! The cheapest legal victims on one node.

use super::PreemptionRequest;
use super::fast::candidates::{Offer, Offers};
use super::fast::index::Listing;
use super::set_cover::{self, Aim, Cost, Item};
use crate::cluster::{Cluster, Entity, NodeKey, Pass, Queue, Size};
use crate::planner::policy::cause::Depths;
use crate::planner::policy::floors::{self, Candidate, FloorConstraint};

/// Keeps rounding from ruling out a node that has exactly enough.
const SLACK: f64 = 1.0 + 1e-9;

/// An amount of one resource that the victims forking off at `depth` or below must hold.
#[derive(Clone, Copy)]
struct Need {
    depth: usize,
    kind: usize,
    amount: u64,
}

impl Need {
    fn met_by(&self, prey: &Candidate) -> u64 {
        if prey.lca_depth >= self.depth { prey.size[self.kind].min(self.amount) } else { 0 }
    }
}

pub struct Solved {
    /// Positions among the node's containers, with their cost.
    pub set: Option<(Cost, Vec<usize>)>,
    /// False if the search ran out of steps.
    pub proven: bool,
}

/// One unit, and the forks at which it looks for victims.
pub struct Problem<'a> {
    cluster: &'a Cluster,
    preemption: &'a PreemptionRequest<'a>,
    /// The claimant's.
    leaf: &'a Queue,
    depths: Depths,
    deepest: usize,
    pass: Pass,
}

/// A floor that the search has run into, and which candidates are under it.
struct Constraint {
    guard: FloorConstraint,
    covers: Vec<bool>,
}

impl<'a> Problem<'a> {
    pub fn new(
        cluster: &'a Cluster,
        preemption: &'a PreemptionRequest<'a>,
        depths: Depths,
        pass: Pass,
    ) -> Self {
        let leaf = cluster.leaf(preemption.request.app);
        Self { cluster, preemption, leaf, depths, deepest: depths.iter().last().unwrap_or(0), pass }
    }

    /// What the node lacks, then what each `max` on the claimant's path does.
    fn needs(&self, node: NodeKey) -> impl Iterator<Item = Need> {
        let (node, ask) = (&self.cluster.nodes[node], &self.preemption.request.ask);
        let of_node = ask.kinds.into_iter().map(move |kind| {
            let amount = node.lacks(ask, kind);
            Need { depth: 0, kind, amount }
        });
        let of_queues = self.preemption.over_max.iter().map(|over| Need {
            depth: self.cluster.queues[over.queue].depth(),
            kind: over.kind,
            amount: over.amount,
        });
        of_node.chain(of_queues).filter(|need| need.amount > 0)
    }

    pub fn could_run_on(&self, node: NodeKey) -> bool {
        let (node, request) = (&self.cluster.nodes[node], self.preemption.request);
        request.ask.fits_in(&node.capacity) && node.suits(&request.spec.locality)
    }

    /// The offer as prey, if this claimant may take it alone as far as is known.
    fn prey<'o>(&self, offer: &'o Offer) -> Option<Candidate<'o>> {
        if offer.least_depth > self.deepest || offer.app == self.preemption.request.app {
            return None;
        }
        let is_near = offer.home.top == self.leaf.path[1];
        let lca_depth =
            if is_near { self.leaf.lca_depth(&self.cluster.queues[offer.home.leaf]) } else { 0 };
        let allowed = lca_depth >= offer.least_depth && self.depths.contains(lca_depth);
        allowed.then_some(Candidate { app: offer.app, lca_depth, size: &offer.size })
    }

    /// False if the listing's pool is all that the claimant may take from, and has too little.
    pub fn may_suffice(&self, listing: &Listing) -> bool {
        let enough = |need: Need| {
            listing.fraction * self.cluster.capacity[need.kind] as f64 * SLACK >= need.amount as f64
        };
        self.depths.iter().next() != Some(self.deepest)
            || self.needs(listing.candidate.node).all(enough)
    }

    /// A cost that no legal set on the node undercuts, or `None` if there is certainly no set.
    ///
    /// Freeing a unit of a resource loses at least its fraction of the cluster for as long as its
    /// container has run, so the youngest containers, taken even in part, bound the work.
    pub fn bound(&self, node: NodeKey, offers: &Offers) -> Option<Cost> {
        if !self.could_run_on(node) {
            return None;
        }
        let mut bound = Cost::default();
        for need in self.needs(node) {
            let (mut left, mut unit_seconds, mut from_masters) = (need.amount, 0.0, 0);
            for offer in offers.list.iter().filter(|offer| offer.size[need.kind] > 0) {
                let taken = self.prey(offer).map_or(0, |prey| need.met_by(&prey)).min(left);
                if offer.master {
                    from_masters += taken;
                    continue;
                }
                unit_seconds += taken as f64 * offer.seconds;
                left -= taken;
                if left == 0 {
                    break;
                }
            }
            let fewest = match offers.extremes.as_deref() {
                Some(_) if left > from_masters => return None,
                Some((largest, _)) => set_cover::fewest(need.amount, largest[need.kind]),
                None => {
                    unit_seconds += std::mem::take(&mut left) as f64 * offers.unseen_seconds;
                    1
                }
            };
            bound.masters = bound.masters.max(u32::from(left > 0));
            bound.work = bound.work.max(unit_seconds / self.cluster.capacity[need.kind] as f64);
            bound.victims = bound.victims.max(fewest);
        }
        // With a master among the victims, the bound from the others says nothing.
        let from_ages = if bound.masters > 0 { 0.0 } else { bound.work };
        let least_work = offers.extremes.as_deref().map_or(0.0, |(_, least)| *least);
        bound.work = from_ages.max(f64::from(bound.victims) * least_work);
        (bound.victims > 0).then_some(bound)
    }

    /// Tries first to do no worse than taking the youngest, which leaves few offers worth a look.
    pub fn solve(
        &self,
        node: NodeKey,
        offers: &Offers,
        aim: Aim,
        steps: &mut u64,
        binding: &mut Vec<Entity>,
    ) -> Solved {
        let needs: Vec<_> = self.needs(node).collect();
        let useful = self.useful(&needs, &offers.list);
        let youngest = youngest_first(&needs, &useful);
        let mut solve = |ceiling: Option<Cost>| {
            let is_cheap = |offer: &Offer| ceiling.is_none_or(|ceiling| offer.cost() <= ceiling);
            let cheap = useful.iter().filter(|(offer, _)| is_cheap(offer));
            self.solve_among(&needs, cheap, ceiling.map_or(aim, Aim::Within), steps, binding)
        };
        let limit = match aim {
            Aim::Any => return solve(None),
            Aim::Within(limit) if limit <= youngest => return solve(Some(limit)),
            Aim::Within(limit) => Some(limit),
            Aim::Cheapest => None,
        };
        Some(solve(Some(youngest))).filter(|it| it.set.is_some()).unwrap_or_else(|| solve(limit))
    }

    #[cfg(test)]
    pub fn solve_plainly(&self, node: NodeKey, offers: &[Offer]) -> Option<(Cost, Vec<usize>)> {
        let (needs, mut steps): (Vec<_>, _) = (self.needs(node).collect(), u64::MAX);
        let useful = self.useful(&needs, offers);
        self.solve_among(&needs, useful.iter(), Aim::Cheapest, &mut steps, &mut Vec::new()).set
    }

    /// Takes each offer in turn that helps and that the floors allow, then spares the needless.
    pub fn take_youngest(&self, node: NodeKey, offers: &Offers) -> Option<(Cost, Vec<usize>)> {
        let needs: Vec<_> = self.needs(node).collect();
        let lacks = |need: &Need, prey: &[Candidate]| {
            prey.iter().map(|prey| need.met_by(prey)).sum::<u64>() < need.amount
        };
        let (mut taken, mut prey) = (Vec::new(), Vec::new());
        let mut useful = self.useful(&needs, &offers.list);
        let containers = &self.cluster.nodes[node].containers;
        useful.sort_by_key(|(offer, _)| std::cmp::Reverse(containers[offer.position].started_at));
        for (offer, next) in useful {
            if needs.iter().any(|need| need.met_by(&next) > 0 && lacks(need, &prey)) {
                prey.push(next);
                match floors::broken(self.cluster, &prey, &self.preemption.leeway, self.pass)
                    .is_empty()
                {
                    true => taken.push(offer),
                    false => _ = prey.pop(),
                }
            }
        }
        if !self.could_run_on(node) || needs.iter().any(|need| lacks(need, &prey)) {
            return None;
        }
        for index in (0..taken.len()).rev() {
            let spared = prey.remove(index);
            match needs.iter().any(|need| lacks(need, &prey)) {
                true => prey.insert(index, spared),
                false => _ = taken.remove(index),
            }
        }
        let cost = taken.iter().fold(Cost::default(), |sum, offer| sum + offer.cost());
        Some((cost, taken.iter().rev().map(|offer| offer.position).collect()))
    }

    fn useful<'o>(&self, needs: &[Need], offers: &'o [Offer]) -> Vec<(&'o Offer, Candidate<'o>)> {
        let prey = offers.iter().filter_map(|offer| Some((offer, self.prey(offer)?)));
        prey.filter(|(_, prey)| needs.iter().any(|need| need.met_by(prey) > 0)).collect()
    }

    /// Solves without floors first, then again under each floor that the answer breaks. Most
    /// floors are never in the way, and candidates that no known floor tells apart are
    /// interchangeable, which keeps the search small. Those floors are added to `binding`.
    fn solve_among<'o>(
        &self,
        needs: &[Need],
        candidates: impl Iterator<Item = &'o (&'o Offer, Candidate<'o>)>,
        aim: Aim,
        steps: &mut u64,
        binding: &mut Vec<Entity>,
    ) -> Solved {
        let amounts: Vec<_> = needs.iter().map(|need| need.amount).collect();
        let (offers, prey): (Vec<_>, Vec<_>) = candidates.copied().unzip();
        let mut constraints: Vec<Constraint> = Vec::new();
        loop {
            if needs.is_empty() || !needs.iter().all(|need| could_be_met(need, &prey, &constraints))
            {
                return Solved { set: None, proven: true };
            }
            let items = items(&offers, &prey, needs, &constraints);
            let allowed = |chosen: &[usize]| constraints.iter().all(|it| it.allows(chosen, &prey));
            let (set, proven) = set_cover::cheapest(&amounts, &items, allowed, aim, steps);
            let Some((cost, chosen)) = set else { return Solved { set: None, proven } };

            let victims: Vec<_> = chosen.iter().map(|&index| prey[index]).collect();
            let broken = floors::broken(self.cluster, &victims, &self.preemption.leeway, self.pass);
            if broken.is_empty() {
                let mut positions: Vec<_> =
                    chosen.iter().map(|&index| offers[index].position).collect();
                positions.sort_unstable();
                return Solved { set: Some((cost, positions)), proven };
            }
            for guard in broken {
                binding.push(guard.entity);
                let covers =
                    prey.iter().map(|prey| prey.is_under(self.cluster, guard.entity)).collect();
                constraints.push(Constraint { guard, covers });
            }
            constraints
                .sort_by_cached_key(|it| it.covers.iter().filter(|&&covered| covered).count());
        }
    }
}

impl Constraint {
    /// Whether it allows the last of `chosen`, given that it allowed those before.
    fn allows(&self, chosen: &[usize], prey: &[Candidate]) -> bool {
        let covered = chosen.iter().filter(|&&index| self.covers[index]);
        chosen.last().is_none_or(|&last| !self.covers[last])
            || self.guard.allows(covered.map(|&index| prey[index].size))
    }
}

/// The cost of taking candidates in their order until the needs are met, floors aside.
fn youngest_first(needs: &[Need], candidates: &[(&Offer, Candidate)]) -> Cost {
    let (mut left, mut cost) = (needs.to_vec(), Cost::default());
    for (offer, prey) in candidates {
        if left.iter().any(|need| need.met_by(prey) > 0) {
            left.iter_mut().for_each(|need| need.amount -= need.met_by(prey));
            cost = cost + offer.cost();
        }
    }
    cost
}

/// A quick test that spares a search through all the sets that are too small. The constraints
/// nest, and come narrowest first, so each can scale down what its candidates count for.
fn could_be_met(need: &Need, prey: &[Candidate], constraints: &[Constraint]) -> bool {
    let mut worth: Vec<_> = prey.iter().map(|prey| need.met_by(prey) as f64).collect();
    for Constraint { guard, covers } in constraints {
        let covered = || (0..prey.len()).filter(|&index| covers[index]);
        let sizes: Vec<&Size> = covered().map(|index| prey[index].size).collect();
        let (most, total) =
            (guard.most_it_gives(&sizes, need.kind), covered().map(|index| worth[index]).sum());
        if most < total {
            covered().for_each(|index| worth[index] *= most / total);
        }
    }
    worth.iter().sum::<f64>() * SLACK >= need.amount as f64
}

fn items(
    offers: &[&Offer],
    prey: &[Candidate],
    needs: &[Need],
    constraints: &[Constraint],
) -> Vec<Item> {
    let mut classes = foldhash::HashMap::default();
    let item = |(index, (offer, prey)): (usize, (&&Offer, &Candidate))| {
        let gives: Vec<_> = needs.iter().map(|need| need.met_by(prey)).collect();
        // Constraints nest, so the narrowest one tells which others cover the candidate too.
        let narrowest = constraints.iter().position(|it| it.covers[index]);
        let equivalence_class =
            (gives.clone(), offer.master, narrowest.map(|it| (it, prey.size.amounts)));
        let next_class = classes.len();
        let class = *classes.entry(equivalence_class).or_insert(next_class);
        Item { gives, cost: offer.cost(), class }
    };
    offers.iter().zip(prey).enumerate().map(item).collect()
}
