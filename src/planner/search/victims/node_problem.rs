//! The cheapest legal victims on one node.

use std::cmp::Reverse;
use std::rc::Rc;

use smallvec::SmallVec;

use super::candidate::{Candidate, WholeGang};
use super::earlier::Earlier;
use super::set_cover::{self, Aim, Item};
use super::useful::{Need, Useful, is_disjoint, victim_set};
use crate::cluster::{Amounts, Cluster, Entity, NodeKey, Pass, Queue, Size};
use crate::planner::policy::cause::Depths;
use crate::planner::policy::cost::Cost;
use crate::planner::policy::floors::{Allowances, FloorConstraint, Loss};
use crate::planner::policy::preemption::{PreemptionRequest, VictimSet};
use crate::planner::policy::room::{Overflow, UsageBasis};
use crate::planner::policy::{ledger, reservation};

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
    /// Only a member of a gang has this.
    pub earlier: Option<&'a Earlier>,
    claimant_leaf: &'a Queue,
    pass: Pass,
}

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
            earlier: None,
            claimant_leaf: cluster.leaf(preemption.request.app),
            pass,
        }
    }

    /// What the node lacks for the ask, and what each `max` on the claimant's path lacks.
    pub fn needs(&self, node: NodeKey) -> impl Iterator<Item = Need> {
        let row = &self.cluster.nodes[node];
        let of_node = self.preemption.request.ask.kinds.into_iter().map(move |kind| {
            let taken = |it: &Earlier| it.taken(self.cluster, node, UsageBasis::Settled, kind);
            let taken = self.earlier.map_or(row.load.settled[kind], taken);
            let amount = (taken + self.ask[kind]).saturating_sub(row.capacity[kind]);
            Need { depth: 0, is_of_node: true, kind, amount }
        });
        let of_queues = self.over_max.iter().map(|over| Need {
            depth: self.cluster.queues[over.queue].depth(),
            is_of_node: false,
            kind: over.kind,
            amount: over.amount,
        });
        of_node.chain(of_queues).filter(|need| need.amount > 0)
    }

    /// The needs that only the node's own containers can meet, which is what a bound assumes.
    pub fn local_needs(&self, node: NodeKey) -> impl Iterator<Item = Need> {
        self.needs(node).filter(|need| need.is_of_node || self.cluster.index.gang_members == 0)
    }

    /// Whether a gang's reservation keeps this claimant off a node. No ranking knows of that.
    pub fn is_kept_off(&self, node: NodeKey) -> bool {
        let holder = self.cluster.nodes[node].reserved_for;
        holder.is_some_and(|it| reservation::is_closed_to(self.cluster, it, self.preemption))
    }

    /// The locality level and `avoid` are left to the caller.
    pub fn could_run_on(&self, node: NodeKey) -> bool {
        let node = &self.cluster.nodes[node];
        let request = self.preemption.request;
        request.ask.kinds.all(|kind| self.ask[kind] <= node.capacity[kind])
            && node.is_schedulable()
            && (!self.heeds_labels || node.has_labels(&request.spec.locality.labels))
    }

    /// What taking a candidate alone would mean, unless it is known to be out of reach.
    pub fn loss<'c>(&self, candidate: &'c Candidate) -> Option<Loss<'c>> {
        let Candidate { app, ancestry, min_lca_depth, ref size, .. } = *candidate;
        let lca_depth = if ancestry.top == self.claimant_leaf.path[1] {
            self.claimant_leaf.lca_depth(&self.cluster.queues[ancestry.leaf])
        } else {
            0
        };
        let is_in_reach = lca_depth >= min_lca_depth
            && self.depths.contains(lca_depth)
            && app != self.preemption.request.app
            && self.allowances[lca_depth].reaches(self.cluster, app)
            && self.earlier.is_none_or(|earlier| !earlier.victims.contains(&candidate.spot));
        is_in_reach.then_some(Loss { app, lca_depth, size })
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
        let gangs = self.gangs(candidates);
        let useful = self.useful(&needs, candidates, &gangs);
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
        budget.spent += 80 + 2 * (candidates.len() as u64 + granted - steps);
        Solved { set, is_proven, binding }
    }

    /// Takes each candidate that helps and that the floors allow, from the last started to the
    /// first, and then spares those that turn out needless.
    pub fn take_youngest(&self, node: NodeKey, candidates: &[Candidate]) -> Option<VictimSet> {
        let needs: Vec<_> = self.needs(node).collect();
        let is_unmet = |need: &Need, taken: &[Useful]| {
            taken.iter().map(|it| it.gives(need)).sum::<u64>() < need.amount
        };
        let (containers, gangs) = (&self.cluster.nodes[node].containers, self.gangs(candidates));
        let mut useful = self.useful(&needs, candidates, &gangs);
        useful.sort_by_key(|it| Reverse(containers[it.candidate.spot.1].started_at));

        let mut taken = Vec::<Useful>::new();
        for next in useful {
            let before = taken.clone();
            taken.retain(|it| next.gang.is_none() || !it.overlaps(&next));
            let helps = needs.iter().any(|need| next.gives(need) > 0 && is_unmet(need, &before))
                && !taken.iter().any(|it| it.overlaps(&next));
            taken.push(next);
            if !helps || !self.broken_floors(taken.iter()).is_empty() {
                taken = before;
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
        Some(victim_set(node, taken.iter()))
    }

    /// Each gang in reach that has a member among the candidates, with the first such member.
    fn gangs<'c>(&self, candidates: &'c [Candidate]) -> Vec<(&'c Candidate, Rc<WholeGang>)> {
        let mut seen = foldhash::HashSet::default();
        let whole = |member: &'c Candidate| {
            let gang = member.gang.as_ref().filter(|_| seen.insert(member.app))?;
            self.loss(member)?;
            let Some(earlier) = self.earlier.filter(|it| it.shrunk.contains(&member.app)) else {
                return Some((member, gang.clone()));
            };
            let rest = gang.parts.iter().filter(|(spot, ..)| !earlier.victims.contains(spot));
            Some((member, Rc::new(WholeGang::new(self.cluster, rest.cloned().collect()))))
        };
        candidates.iter().filter_map(whole).collect()
    }

    fn useful<'c>(
        &self,
        needs: &[Need],
        candidates: &'c [Candidate],
        gangs: &'c [(&'c Candidate, Rc<WholeGang>)],
    ) -> Vec<Useful<'c>> {
        let singles = candidates.iter().filter(|it| it.gang.is_none()).filter_map(|candidate| {
            Some(Useful {
                candidate,
                gang: None,
                loss: self.loss(candidate)?,
                cost: candidate.cost,
            })
        });
        let gangs = gangs.iter().filter_map(|(candidate, gang)| {
            let loss = Loss { size: &gang.size, ..self.loss(candidate)? };
            Some(Useful { candidate, gang: Some(gang), loss, cost: gang.cost })
        });
        singles.chain(gangs).filter(|it| needs.iter().any(|need| it.gives(need) > 0)).collect()
    }

    fn broken_floors<'c>(&self, set: impl Iterator<Item = &'c Useful<'c>>) -> Vec<FloorConstraint> {
        let (cluster, losses) = (self.cluster, set.map(|it| it.loss).collect::<Vec<_>>());
        match self.earlier {
            Some(earlier) => earlier.ledger.broken_by(cluster, &losses, self.allowances, self.pass),
            None => ledger::broken(cluster, &losses, self.allowances, self.pass),
        }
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
        let useful: Vec<_> = useful.iter().copied().filter(|it| !is_too_dear(it.cost)).collect();
        let amounts: Vec<_> = needs.iter().map(|need| need.amount).collect();
        let has_gangs = useful.iter().any(|it| it.gang.is_some());
        let mut constraints: Vec<Constraint> = Vec::new();
        loop {
            if needs.is_empty() || !needs.iter().all(|it| could_be_met(it, &useful, &constraints)) {
                return (None, true);
            }
            let items = items(&useful, needs, &constraints);
            let allowed = |chosen: &[usize]| {
                (!has_gangs || is_disjoint(chosen, &useful))
                    && constraints.iter().all(|it| it.allows(chosen, &useful))
            };
            let (set, is_proven) = set_cover::cheapest(&amounts, &items, allowed, aim, steps);
            let Some((cost, chosen)) = set else { return (None, is_proven) };

            let victims = chosen.iter().map(|&index| &useful[index]);
            let broken = self.broken_floors(victims.clone());
            if broken.is_empty() {
                return (Some(VictimSet { cost, ..victim_set(node, victims) }), is_proven);
            }
            for floor in broken {
                binding.push(floor.entity);
                let applies = |it: &Useful| it.loss.is_under(self.cluster, floor.entity);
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
            || self.floor.allows(under.map(|&index| useful[index].loss.size))
    }
}

/// The cost of taking candidates in their order until the needs are met, with no regard for floors.
fn greedy_cost(needs: &[Need], useful: &[Useful]) -> Cost {
    let mut left = needs.to_vec();
    let mut cost = Cost::default();
    for it in useful {
        if left.iter().any(|need| it.gives(need) > 0) {
            left.iter_mut().for_each(|need| need.amount -= it.gives(need));
            cost = cost + it.cost;
        }
    }
    cost
}

/// A quick test that saves a walk through all the sets that are too small. The constraints nest,
/// and come narrowest first, so each can scale down what its candidates count for.
fn could_be_met(need: &Need, useful: &[Useful], constraints: &[Constraint]) -> bool {
    let mut worth: Vec<_> = useful.iter().map(|it| it.gives(need) as f64).collect();
    for Constraint { floor, is_under } in constraints {
        let under = || (0..useful.len()).filter(|&index| is_under[index]);
        let sizes: Vec<&Size> = under().map(|index| useful[index].loss.size).collect();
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
    let item = |(index, it): (usize, &Useful)| {
        let gives: SmallVec<_> = needs.iter().map(|need| it.gives(need)).collect();
        // Constraints nest, so the narrowest one tells which others apply to the candidate too.
        let narrowest = constraints.iter().position(|constraint| constraint.is_under[index]);
        let Cost { masters, outranking, .. } = it.cost;
        let gang = it.gang_app().map(|app| (app, it.gang.is_some()));
        let floors = narrowest.map(|narrowest| (narrowest, it.loss.size.amounts));
        let next_class = classes.len();
        let class = *classes
            .entry((gives.clone(), masters, outranking, gang, floors))
            .or_insert(next_class);
        Item { gives, cost: it.cost, class }
    };
    useful.iter().enumerate().map(item).collect()
}
