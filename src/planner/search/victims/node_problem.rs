//! The cheapest legal victims on one node.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::candidate::Candidate;
use super::set_cover::{self, Aim, Item};
use crate::cluster::{Amounts, Cluster, Entity, NodeKey, Pass, Queue, Size};
use crate::planner::policy::cause::Depths;
use crate::planner::policy::cost::Cost;
use crate::planner::policy::floors::{self, Allowances, FloorConstraint, Loss};
use crate::planner::policy::preemption::{PreemptionRequest, VictimSet};
use crate::planner::policy::room::Overflow;

/// This factor keeps rounding from ruling out a node that has exactly enough.
pub const SLACK: f64 = 1.0 + 1e-9;

/// The steps that a search has left. The problem is NP-hard, so a cycle must be able to give up.
pub struct StepBudget {
    left: u64,
    /// All the work of solving, with that of setting each node up.
    pub spent: u64,
}

impl StepBudget {
    /// A fast search lasts for one pass of a cycle, and a plain one for one claim.
    const PER_SEARCH: u64 = 20_000_000;
    const PER_NODE: u64 = 250_000;
    /// Once the budget is spent, each node still gets enough steps for a greedy set.
    const WHEN_SPENT: u64 = 200;

    /// The budget for a node whose answer would only save time.
    pub fn small() -> Self {
        Self { left: 1_000, spent: 0 }
    }
}

impl Default for StepBudget {
    fn default() -> Self {
        Self { left: Self::PER_SEARCH, spent: 0 }
    }
}

/// An amount of one resource that the victims at this LCA depth or deeper must hold between them.
#[derive(Clone, Copy)]
pub struct Need {
    depth: usize,
    pub kind: usize,
    pub amount: u64,
}

impl Need {
    pub fn met_by(&self, loss: &Loss) -> u64 {
        if loss.lca_depth >= self.depth { loss.size[self.kind].min(self.amount) } else { 0 }
    }
}

pub struct Solved {
    pub set: Option<VictimSet>,
    /// This is false if the solver ran out of steps, when there may be a cheaper set.
    pub is_proven: bool,
    /// The entities whose floors ruled out a set on the way.
    pub binding: Vec<Entity>,
}

/// One unit of a claimant, and the LCA depths at which it takes victims. It can be put to any node.
#[derive(Clone, Copy)]
pub struct NodeProblem<'a> {
    pub cluster: &'a Cluster,
    pub preemption: &'a PreemptionRequest<'a>,
    pub depths: Depths,
    /// These four are the claimant's own, unless the fast path has loosened them to get a bound.
    pub ask: &'a Amounts,
    pub heeds_labels: bool,
    pub allowances: &'a Allowances,
    pub over_max: &'a [Overflow],
    claimant_leaf: &'a Queue,
    pass: Pass,
}

/// A candidate that would help this claimant, and what taking it means to the floors.
type Useful<'c> = (&'c Candidate, Loss<'c>);

/// A floor that the solver has run into, and which candidates are under it.
struct Constraint {
    floor: FloorConstraint,
    is_under: Vec<bool>,
}

impl<'a> NodeProblem<'a> {
    pub fn new(
        cluster: &'a Cluster,
        preemption: &'a PreemptionRequest<'a>,
        depths: Depths,
        pass: Pass,
    ) -> Self {
        Self {
            cluster,
            preemption,
            depths,
            ask: &preemption.request.ask.amounts,
            heeds_labels: true,
            allowances: &preemption.allowances,
            over_max: &preemption.over_max,
            claimant_leaf: cluster.leaf(preemption.request.app),
            pass,
        }
    }

    /// What the node lacks for the ask, and what each `max` on the claimant's path lacks.
    pub fn needs(&self, node: NodeKey) -> impl Iterator<Item = Need> {
        let node = &self.cluster.nodes[node];
        let of_node = self.preemption.request.ask.kinds.into_iter().map(move |kind| {
            let amount =
                (node.load.settled[kind] + self.ask[kind]).saturating_sub(node.capacity[kind]);
            Need { depth: 0, kind, amount }
        });
        let of_queues = self.over_max.iter().map(|over| Need {
            depth: self.cluster.queues[over.queue].depth(),
            kind: over.kind,
            amount: over.amount,
        });
        of_node.chain(of_queues).filter(|need| need.amount > 0)
    }

    /// The locality level and `avoid` are left to the caller.
    pub fn could_run_on(&self, node: NodeKey) -> bool {
        let node = &self.cluster.nodes[node];
        let request = self.preemption.request;
        request.ask.kinds.all(|kind| self.ask[kind] <= node.capacity[kind])
            && node.is_schedulable()
            && (!self.heeds_labels || node.has_labels(&request.spec.locality.labels))
    }

    /// What taking a candidate would mean, unless it is known to be out of this claimant's reach.
    pub fn loss<'c>(&self, candidate: &'c Candidate) -> Option<Loss<'c>> {
        let Candidate { app, ancestry, min_lca_depth, ref size, .. } = *candidate;
        let lca_depth = if ancestry.top == self.claimant_leaf.path[1] {
            self.claimant_leaf.lca_depth(&self.cluster.queues[ancestry.leaf])
        } else {
            0
        };
        let is_in_reach = lca_depth >= min_lca_depth && self.depths.contains(lca_depth);
        (is_in_reach && app != self.preemption.request.app).then_some(Loss { app, lca_depth, size })
    }

    /// `candidates` come by time at stake. Taking them in that order gives a cost that the best set
    /// rarely exceeds, so the solver first tries only the few candidates that are no dearer.
    pub fn solve(
        &self,
        node: NodeKey,
        candidates: &[Candidate],
        aim: Aim,
        budget: &mut StepBudget,
    ) -> Solved {
        let needs: Vec<_> = self.needs(node).collect();
        let useful = self.useful(&needs, candidates);
        let granted = budget.left.clamp(StepBudget::WHEN_SPENT, StepBudget::PER_NODE);
        let mut steps = granted;
        let mut binding = Vec::new();
        let mut attempt =
            |aim| self.solve_among(node, &needs, &useful, aim, &mut steps, &mut binding);

        let ceiling = greedy_cost(&needs, &useful);
        let (set, is_proven) = match aim {
            Aim::Any => attempt(aim),
            Aim::Within(limit) if limit <= ceiling => attempt(aim),
            Aim::Within(_) | Aim::Cheapest => match attempt(Aim::Within(ceiling)) {
                (None, _) => attempt(aim),
                found => found,
            },
        };
        budget.left = budget.left.saturating_sub(granted - steps);
        budget.spent += 40 + 2 * (candidates.len() as u64 + granted - steps);
        Solved { set, is_proven, binding }
    }

    /// Takes each candidate that helps and that the floors allow, from the last started to the
    /// first, and then spares those that turn out needless.
    pub fn take_youngest(&self, node: NodeKey, candidates: &[Candidate]) -> Option<VictimSet> {
        let needs: Vec<_> = self.needs(node).collect();
        let is_unmet = |need: &Need, taken: &[Useful]| {
            taken.iter().map(|(_, loss)| need.met_by(loss)).sum::<u64>() < need.amount
        };
        let containers = &self.cluster.nodes[node].containers;
        let mut useful = self.useful(&needs, candidates);
        useful.sort_by_key(|(candidate, _)| Reverse(containers[candidate.position].started_at));

        let mut taken = Vec::new();
        for next in useful {
            if needs.iter().any(|need| need.met_by(&next.1) > 0 && is_unmet(need, &taken)) {
                taken.push(next);
                if !self.broken_floors(taken.iter()).is_empty() {
                    taken.pop();
                }
            }
        }
        if needs.iter().any(|need| is_unmet(need, &taken)) {
            return None;
        }
        for index in (0..taken.len()).rev() {
            let spared = taken.remove(index);
            if needs.iter().any(|need| is_unmet(need, &taken)) {
                taken.insert(index, spared);
            }
        }
        let cost = taken.iter().fold(Cost::default(), |sum, (candidate, _)| sum + candidate.cost);
        let positions = taken.iter().rev().map(|(candidate, _)| candidate.position).collect();
        Some(VictimSet { node, positions, cost })
    }

    fn useful<'c>(&self, needs: &[Need], candidates: &'c [Candidate]) -> Vec<Useful<'c>> {
        let in_reach = candidates.iter().filter_map(|it| Some((it, self.loss(it)?)));
        in_reach.filter(|(_, loss)| needs.iter().any(|need| need.met_by(loss) > 0)).collect()
    }

    fn broken_floors<'c>(&self, set: impl Iterator<Item = &'c Useful<'c>>) -> Vec<FloorConstraint> {
        let losses: Vec<_> = set.map(|&(_, loss)| loss).collect();
        floors::broken(self.cluster, &losses, self.allowances, self.pass)
    }

    /// Solves without floors first, and then again under each floor that the answer breaks. Most
    /// floors are never in the way, and candidates that no known floor tells apart are
    /// interchangeable, which keeps the search small.
    fn solve_among(
        &self,
        node: NodeKey,
        needs: &[Need],
        useful: &[Useful],
        aim: Aim,
        steps: &mut u64,
        binding: &mut Vec<Entity>,
    ) -> (Option<VictimSet>, bool) {
        let is_too_dear = |cost| matches!(aim, Aim::Within(limit) if cost > limit);
        let useful: Vec<_> =
            useful.iter().copied().filter(|(it, _)| !is_too_dear(it.cost)).collect();
        let amounts: Vec<_> = needs.iter().map(|need| need.amount).collect();
        let mut constraints: Vec<Constraint> = Vec::new();
        loop {
            if needs.is_empty() || !needs.iter().all(|it| could_be_met(it, &useful, &constraints)) {
                return (None, true);
            }
            let items = items(&useful, needs, &constraints);
            let allowed =
                |chosen: &[usize]| constraints.iter().all(|it| it.allows(chosen, &useful));
            let (set, is_proven) = set_cover::cheapest(&amounts, &items, allowed, aim, steps);
            let Some((cost, chosen)) = set else { return (None, is_proven) };

            let victims = chosen.iter().map(|&index| &useful[index]);
            let broken = self.broken_floors(victims.clone());
            if broken.is_empty() {
                let mut positions: Vec<_> = victims.map(|(it, _)| it.position).collect();
                positions.sort_unstable();
                return (Some(VictimSet { node, positions, cost }), is_proven);
            }
            for floor in broken {
                binding.push(floor.entity);
                let applies = |(_, loss): &Useful| loss.is_under(self.cluster, floor.entity);
                constraints
                    .push(Constraint { is_under: useful.iter().map(applies).collect(), floor });
            }
            constraints.sort_by_cached_key(|it| it.is_under.iter().filter(|&&under| under).count());
        }
    }
}

impl Constraint {
    /// Whether the floor allows the last of `chosen`, given that it allowed those before.
    fn allows(&self, chosen: &[usize], useful: &[Useful]) -> bool {
        let under = chosen.iter().filter(|&&index| self.is_under[index]);
        chosen.last().is_none_or(|&last| !self.is_under[last])
            || self.floor.allows(under.map(|&index| useful[index].1.size))
    }
}

/// The cost of taking candidates in their order until the needs are met, with no regard for floors.
fn greedy_cost(needs: &[Need], useful: &[Useful]) -> Cost {
    let mut left = needs.to_vec();
    let mut cost = Cost::default();
    for (candidate, loss) in useful {
        if left.iter().any(|need| need.met_by(loss) > 0) {
            left.iter_mut().for_each(|need| need.amount -= need.met_by(loss));
            cost = cost + candidate.cost;
        }
    }
    cost
}

/// A quick test that saves a walk through all the sets that are too small. The constraints nest,
/// and come narrowest first, so each can scale down what its candidates count for.
fn could_be_met(need: &Need, useful: &[Useful], constraints: &[Constraint]) -> bool {
    let mut worth: Vec<_> = useful.iter().map(|(_, loss)| need.met_by(loss) as f64).collect();
    for Constraint { floor, is_under } in constraints {
        let under = || (0..useful.len()).filter(|&index| is_under[index]);
        let sizes: Vec<&Size> = under().map(|index| useful[index].1.size).collect();
        let most = floor.most_it_gives(&sizes, need.kind);
        let total = under().map(|index| worth[index]).sum();
        if most < total {
            under().for_each(|index| worth[index] *= most / total);
        }
    }
    worth.iter().sum::<f64>() * SLACK >= need.amount as f64
}

fn items(useful: &[Useful], needs: &[Need], constraints: &[Constraint]) -> Vec<Item> {
    let mut classes = foldhash::HashMap::default();
    let item = |(index, (candidate, loss)): (usize, &Useful)| {
        let gives: SmallVec<_> = needs.iter().map(|need| need.met_by(loss)).collect();
        // Constraints nest, so the narrowest one tells which others apply to the candidate too.
        let narrowest = constraints.iter().position(|it| it.is_under[index]);
        let key =
            (gives.clone(), candidate.cost.masters, narrowest.map(|it| (it, loss.size.amounts)));
        let next_class = classes.len();
        let class = *classes.entry(key).or_insert(next_class);
        Item { gives, cost: candidate.cost, class }
    };
    useful.iter().enumerate().map(item).collect()
}
