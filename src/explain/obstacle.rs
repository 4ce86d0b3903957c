//! Who stands in the way of a starved request that has no legal victims.

use std::cmp::Reverse;

use crate::cluster::{Amounts, Cluster, Container, Entity, Node, Pass, Time};
use crate::planner::policy::floors::{self, Candidate, is_over_share};
use crate::planner::search::victims::PreemptionRequest;

/// An entity whose floor forbids the victims that would make room.
pub struct Floored {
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
/// breaks. The node that is told of is one whose entity is over its share, if there is any, since
/// that is the refusal which needs explaining.
pub fn floored(cluster: &Cluster, preemption: &PreemptionRequest, now: Time) -> Option<Floored> {
    let request = preemption.request;
    let nodes = cluster.index.nodes.values().map(|&node| &cluster.nodes[node]);
    let usable =
        nodes.filter(|it| cluster.may_run_on(request, it) && request.ask.fits_in(&it.capacity));
    let on_node = |node| {
        let victims = victims_regardless(cluster, preemption, node, now)?;
        let broken = floors::broken(cluster, &victims, &preemption.leeway, Pass::CrossQueues);
        let entity =
            broken.iter().map(|guard| guard.entity).min_by_key(|&it| depth(cluster, it))?;
        let own = victims.iter().filter(|prey| prey.is_under(cluster, entity));
        let left = own.clone().fold(cluster.load(entity).settled, |left, prey| left - prey.size);
        Some((
            victims.len(),
            Floored { entity, lca_depth: own.map(|prey| prey.lca_depth).min()?, left },
        ))
    };
    let rank = |(victims, floored): &(usize, Floored)| {
        (!is_over_share(cluster, floored.entity), floored.lca_depth, *victims)
    };
    usable.filter_map(on_node).min_by_key(rank).map(|(_, floored)| floored)
}

/// Takes from the branches that are over their share first, and within those the cheapest first.
fn victims_regardless<'a>(
    cluster: &Cluster,
    preemption: &PreemptionRequest,
    node: &'a Node,
    now: Time,
) -> Option<Vec<Candidate<'a>>> {
    let (claimant, ask) = (preemption.request.app, &preemption.request.ask);
    let as_prey = |container: &'a Container| {
        let app = floors::available(container, cluster.seq).filter(|&app| app != claimant)?;
        let lca_depth = cluster.lca_depth(claimant, app);
        let is_exposed = !floors::is_protected(cluster, cluster.leaf(app), container, now);
        (is_exposed && preemption.causes.contains(lca_depth)).then_some(Candidate {
            app,
            lca_depth,
            size: &container.size,
        })
    };
    let mut candidates: Vec<_> = node.containers.iter().rev().filter_map(as_prey).collect();
    candidates.sort_by_cached_key(|prey| {
        let branch = cluster.branch(prey.app, prey.lca_depth);
        Reverse(branch.take_while(|&entity| is_over_share(cluster, entity)).count())
    });
    let mut lacking = crate::planner::steps::reserve::lacking(node, ask);
    candidates.retain(|prey| {
        let helps = prey.size.kinds.any(|kind| lacking[kind] > 0);
        lacking -= prey.size;
        helps
    });
    lacking.positive().is_empty().then_some(candidates)
}

fn depth(cluster: &Cluster, entity: Entity) -> usize {
    cluster.queue_of(entity).depth() + usize::from(matches!(entity, Entity::App(_)))
}
