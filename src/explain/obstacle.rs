//! Who stands in the way of a starved request that has no legal victims.

use std::cmp::Reverse;

use crate::cluster::{Amounts, Cluster, Entity, Node, Pass, Time};
use crate::planner::policy::eligibility::Eligibility;
use crate::planner::policy::floors::{Loss, is_over_share};
use crate::planner::policy::ledger;
use crate::planner::policy::preemption::PreemptionRequest;
use crate::planner::policy::room::lacking;

/// An entity whose floor forbids the victims that would make room.
pub struct Obstacle {
    pub entity: Entity,
    /// The depth of the lowest queue above both it and the claimant.
    pub lca_depth: usize,
    /// What it would be left with.
    pub left: Amounts,
}

/// The highest entity on the claimant's own path that nobody beside it owes room.
pub fn satisfied_ancestor(cluster: &Cluster, preemption: &PreemptionRequest) -> Option<Entity> {
    let owed_from = preemption.causes.iter().next()?;
    let mut above = cluster.branch(preemption.request.app, 0).take(owed_from);
    above.find(|&entity| !cluster.fair_share(entity).is_below(&cluster.load(entity).settled))
}

/// Takes victims on each node with no regard for floors, and names the highest floor that this
/// breaks. An entity that is over its share is preferred, since that is the refusal which needs
/// explaining.
pub fn find(cluster: &Cluster, preemption: &PreemptionRequest, now: Time) -> Option<Obstacle> {
    let request = preemption.request;
    let nodes = cluster.index.nodes.values().map(|&node| &cluster.nodes[node]);
    let reach = cluster.reach(request);
    let usable = nodes.filter(|it| reach.may_run_on(it) && request.ask.fits_in(&it.capacity));
    let on_node = |node| {
        let victims = victims_regardless(cluster, preemption, node, now)?;
        let broken = ledger::broken(cluster, &victims, &preemption.allowances, Pass::CrossQueues);
        let entity =
            broken.iter().map(|floor| floor.entity).min_by_key(|&it| depth(cluster, it))?;
        let own = victims.iter().filter(|loss| loss.is_under(cluster, entity));
        let left = own.clone().fold(cluster.load(entity).settled, |left, loss| left - loss.size);
        Some((
            victims.len(),
            Obstacle { entity, lca_depth: own.map(|loss| loss.lca_depth).min()?, left },
        ))
    };
    let rank = |(victims, obstacle): &(usize, Obstacle)| {
        (!is_over_share(cluster, obstacle.entity), obstacle.lca_depth, *victims)
    };
    usable.filter_map(on_node).min_by_key(rank).map(|(_, obstacle)| obstacle)
}

/// Takes from the branches that are over their share first, and within those the cheapest first.
fn victims_regardless<'a>(
    cluster: &Cluster,
    preemption: &PreemptionRequest,
    node: &'a Node,
    now: Time,
) -> Option<Vec<Loss<'a>>> {
    let eligibility = Eligibility::new(Pass::CrossQueues, now, cluster.seq);
    let youngest_first = node.containers.iter().rev();
    let judged = youngest_first.map(|it| eligibility.judge_without_floors(cluster, preemption, it));
    let mut candidates: Vec<_> = judged.flatten().collect();
    candidates.sort_by_cached_key(|loss| {
        let branch = cluster.branch(loss.app, loss.lca_depth);
        Reverse(branch.take_while(|&entity| is_over_share(cluster, entity)).count())
    });
    let mut lacking = lacking(node, &preemption.request.ask);
    candidates.retain(|loss| {
        let helps = loss.size.kinds.any(|kind| lacking[kind] > 0);
        lacking -= loss.size;
        helps
    });
    lacking.positive().is_empty().then_some(candidates)
}

fn depth(cluster: &Cluster, entity: Entity) -> usize {
    cluster.queue_of(entity).depth() + usize::from(matches!(entity, Entity::App(_)))
}
