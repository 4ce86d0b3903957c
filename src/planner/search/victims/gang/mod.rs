//! Finding room for all the members of a gang, or for none.
//!
//! A `trial` gives the members their nodes one by one, largest first, and changes no state. Each
//! takes `free_room` if there is any, and else the cheapest victims that the `ranking` has.

mod free_room;
mod ranking;
mod trial;

use self::free_room::{Access, FreeRoom};
use self::ranking::Ranking;
pub use self::ranking::Source;
use self::trial::Trial;
use super::best::Answer;
use super::node_problem::{NodeProblem, Solved, StepBudget};
use super::set_cover::Aim;
use crate::cluster::{Cluster, Holds, Level, NodeKey, Pass, Request};
use crate::planner::policy::cost::Cost;
use crate::planner::policy::preemption::{PreemptionRequest, Selection};
use crate::planner::policy::room::UsageBasis;

/// The first victims can use up a floor, or free less than a dearer set that would serve two members.
/// One such step weighs most in a small gang, which therefore tries so many nodes for it.
const FIRST_NODES: usize = 4;
const SMALL_GANG: u32 = 16;

/// Where a gang fits as things are, and the widest level of locality that this takes. `is_backfill`
/// tells whether it may use the free room of a node that another has reserved.
pub fn place(
    cluster: &Cluster,
    lead: &Request,
    mut is_backfill: impl FnMut(NodeKey) -> bool,
) -> Option<(Level, Holds)> {
    let ask = cluster.ask_of(lead);
    if !UsageBasis::Now.fits_every_max(cluster, lead.app, &ask) {
        return None;
    }
    let parts = cluster.largest_first(lead.app);
    let mut in_domain = |nodes: &Vec<NodeKey>| {
        let mut trial = Trial::new(cluster, lead);
        let mut best_fit = None;
        for &(key, part) in &parts {
            let access = Access::Placement(&mut is_backfill);
            let mut room = FreeRoom::new(&trial, part, nodes, access);
            best_fit = best_fit.or(room.best_fit());
            for _ in 0..part.pending_members() {
                let (level, node) = room.next(&trial)?;
                trial.hold(key, level, node);
            }
        }
        Some((trial.level, best_fit, trial.holds))
    };
    let fits = cluster.domains(lead).into_iter().filter_map(|nodes| in_domain(&nodes));
    fits.min_by_key(|&(level, fit, _)| (level, fit)).map(|(level, _, holds)| (level, holds))
}

/// Finds the room that containers which are already leaving will make for a whole gang.
pub fn claim_nobody(cluster: &Cluster, preemption: &PreemptionRequest) -> Option<Selection> {
    claim(cluster, preemption, Pass::KeepFloors, &mut Nobody, &mut StepBudget::default()).selection
}

/// The cheapest victims that one pass finds for a whole gang, in any domain.
pub(super) fn claim(
    cluster: &Cluster,
    preemption: &PreemptionRequest,
    pass: Pass,
    source: &mut impl Source,
    budget: &mut StepBudget,
) -> Answer {
    let lead = preemption.request;
    let is_small = cluster.demand_of(lead).is_some_and(|it| it.shape.members <= SMALL_GANG);
    let (mut whole, mut is_proven) = (Vec::new(), true);
    for nodes in cluster.domains(lead) {
        let mut finish = |trial: &mut Trial, skipped| {
            let found = try_members(trial, preemption, (pass, skipped), &nodes, source, budget);
            found.map(|()| trial.spare_needless(preemption)).is_some()
        };
        for skipped in 0..if is_small { FIRST_NODES } else { 1 } {
            let mut trial = Trial::new(cluster, lead);
            let is_whole = finish(&mut trial, skipped);
            is_proven &= trial.is_proven;
            let is_last = (trial.is_proven && skipped == 0) || trial.earlier.victims.is_empty();
            if is_whole {
                let mut again = trial.again_from_roomy_gangs();
                whole.push(trial);
                whole.extend(again.take_if(|again| finish(again, 0)));
            }
            if is_last {
                break;
            }
        }
    }
    let best = whole.into_iter().min_by_key(|trial| (trial.cost(), trial.level));
    let selection = best.map(|trial| trial.into_selection(pass, is_proven));
    Answer { gave_up: selection.is_none() && !is_proven, selection }
}

/// The first member that needs victims passes over so many `skipped` nodes.
fn try_members(
    trial: &mut Trial,
    whole: &PreemptionRequest,
    (pass, mut skipped): (Pass, usize),
    nodes: &[NodeKey],
    source: &mut impl Source,
    budget: &mut StepBudget,
) -> Option<()> {
    let cluster = trial.cluster;
    let parts = cluster.largest_first(whole.request.app);
    trial.is_proven = are_independent(cluster, whole, nodes);
    for (key, part) in parts {
        let mut room = FreeRoom::new(trial, part, nodes, Access::Claim(whole));
        let mut ranking = None;
        let allowances = whole.allowances.clone();
        let mut member =
            PreemptionRequest { request: part, allowances, over_max: Vec::new(), ..*whole };
        for _ in 0..part.pending_members() {
            let over_max = trial.over_max(whole, &part.ask);
            if let Some((level, node)) = room.next(trial).filter(|_| over_max.is_empty()) {
                trial.hold(key, level, node);
                ranking.iter_mut().for_each(|it: &mut Ranking| it.note_change(node));
                continue;
            }
            if std::mem::replace(&mut member.over_max, over_max) != member.over_max {
                ranking = None;
            }
            let ranking = ranking.get_or_insert_with(|| Ranking::new(cluster, part, nodes));
            let mut problem = NodeProblem::new(cluster, &member, whole.causes, pass);
            problem.earlier = Some(&trial.earlier);
            let found =
                ranking.cheapest_but(std::mem::take(&mut skipped), &problem, source, budget);
            trial.is_proven &= ranking.is_proven;
            let (level, set) = found?;
            let changed = trial.take(&set);
            trial.hold(key, level, set.node);
            for node in changed {
                room.note_change(trial, node);
                ranking.note_change(node);
            }
        }
    }
    Some(())
}

/// Whether each member needs a node to itself, and only floors could tie the nodes' victims
/// together. The cheapest nodes are then the cheapest set.
fn are_independent(cluster: &Cluster, whole: &PreemptionRequest, nodes: &[NodeKey]) -> bool {
    let lead = whole.request;
    cluster.gang_parts(lead.app).count() == 1
        && cluster.index.gang_members == 0
        && whole.over_max.is_empty()
        && lead.spec.locality.levels().len() == 1
        && nodes.iter().all(|&node| lead.ask.times_in(&cluster.nodes[node].capacity.amounts) <= 1)
}

/// A source that has no victims.
struct Nobody;

impl Source for Nobody {
    fn bound(&mut self, _: &NodeProblem, _: NodeKey) -> Option<Cost> {
        None
    }

    fn solve(&mut self, problem: &NodeProblem, node: NodeKey, budget: &mut StepBudget) -> Solved {
        problem.solve(node, &[], Aim::Any, budget)
    }
}
