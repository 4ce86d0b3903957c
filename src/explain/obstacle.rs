//! Who stands in the way of a starved request that has no legal victims.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::whole_gangs::{Judge, Taken};
use crate::cluster::{
    Amounts, AppKey, Cluster, Container, Entity, NodeKey, Pass, Request, Role, Seq, Size, Time,
};
use crate::planner::policy::eligibility::Eligibility;
use crate::planner::policy::floors::is_over_share;
use crate::planner::policy::ledger::Ledger;
use crate::planner::policy::preemption::PreemptionRequest;
use crate::planner::policy::reservation::is_closed_to;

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

/// Takes victims with no regard for floors, on each node or for a gang in each domain, and names
/// the highest floor that this breaks. An entity that is over its share is preferred, since that is
/// the refusal which needs explaining.
pub fn find(cluster: &Cluster, preemption: &PreemptionRequest, now: Time) -> Option<Obstacle> {
    let request = preemption.request;
    let eligibility = Eligibility::new(Pass::CrossQueues, now, cluster.seq);
    let judge = &mut Judge::new(cluster, preemption, eligibility);
    let is_open = |node: &NodeKey| {
        cluster.nodes[*node].reserved_for.is_none_or(|it| !is_closed_to(cluster, it, preemption))
    };
    let sets: Vec<_> = if request.role == Role::Lead {
        let mut domains = cluster.domains(request);
        domains.iter_mut().for_each(|nodes| nodes.retain(is_open));
        domains.iter().filter_map(|nodes| Clearing::for_gang(judge, request, nodes)).collect()
    } else {
        let reach = cluster.reach(request);
        let nodes = cluster.index.nodes.values().copied().filter(is_open);
        let usable = nodes.filter(|&node| reach.may_run_on(&cluster.nodes[node]));
        usable
            .filter_map(|node| Clearing::default().victims_for(judge, node, &request.ask))
            .collect()
    };
    let obstacles =
        sets.iter().filter_map(|set| Some((set.len(), highest_broken(cluster, preemption, set)?)));
    let rank = |(victims, obstacle): &(usize, Obstacle)| {
        (!is_over_share(cluster, obstacle.entity), obstacle.lca_depth, *victims)
    };
    obstacles.min_by_key(rank).map(|(_, obstacle)| obstacle)
}

fn highest_broken(
    cluster: &Cluster,
    preemption: &PreemptionRequest,
    victims: &[Victim],
) -> Option<Obstacle> {
    let losses = victims.iter().map(|(_, taken)| taken.loss());
    let mut ledger = Ledger::default();
    let broken = losses.clone().flat_map(|loss| {
        let broken = ledger.broken_by(cluster, &[loss], &preemption.allowances, Pass::CrossQueues);
        ledger.add(cluster, &loss);
        broken
    });
    let entity = broken.map(|floor| floor.entity).min_by_key(|&it| depth(cluster, it))?;
    let own = losses.filter(|loss| loss.is_under(cluster, entity));
    let left = own.clone().fold(cluster.load(entity).settled, |left, loss| left - loss.size);
    Some(Obstacle { entity, lca_depth: own.map(|loss| loss.lca_depth).min()?, left })
}

type Victim<'a> = (&'a Container, Taken);

/// Whose room the members of a gang take next.
#[derive(Clone, Copy)]
enum Round {
    Free,
    OverShare,
    Any,
}

/// The victims that have been taken with no regard for floors, and the members put in their place.
#[derive(Default)]
struct Clearing<'a> {
    victims: Vec<Victim<'a>>,
    containers: HashSet<Seq>,
    gangs: HashSet<AppKey>,
    held: HashMap<NodeKey, Amounts>,
}

impl<'a> Clearing<'a> {
    fn for_gang(
        judge: &mut Judge<'a>,
        lead: &Request,
        nodes: &[NodeKey],
    ) -> Option<Vec<Victim<'a>>> {
        let (cluster, mut clearing) = (judge.cluster, Self::default());
        let is_over = |(_, it): &Victim| surplus_levels(cluster, it) > 0;
        let accepts = |round, set: &[Victim]| match round {
            Round::Free => set.is_empty(),
            Round::OverShare => set.iter().all(is_over),
            Round::Any => true,
        };
        for (_, part) in cluster.largest_first(lead.app) {
            let (reach, mut left) = (cluster.reach(part), part.pending_members());
            let usable = nodes.iter().filter(|&&node| reach.may_run_on(&cluster.nodes[node]));
            for round in [Round::Free, Round::OverShare, Round::Any] {
                for &node in usable.clone() {
                    while left > 0
                        && let Some(set) = clearing.victims_for(judge, node, &part.ask)
                        && accepts(round, &set)
                    {
                        set.into_iter().for_each(|victim| clearing.take(victim));
                        *clearing.held.entry(node).or_default() += &part.ask;
                        left -= 1;
                    }
                }
            }
            if left > 0 {
                return None;
            }
        }
        Some(clearing.into_victims(cluster))
    }

    /// Takes from the branches that are over their share first, and within those the cheapest
    /// first. Gangs come last, since they lose more than the room that they make.
    fn victims_for(
        &self,
        judge: &mut Judge<'a>,
        key: NodeKey,
        ask: &Size,
    ) -> Option<Vec<Victim<'a>>> {
        let (cluster, node) = (judge.cluster, &judge.cluster.nodes[key]);
        let youngest_first = node.containers.iter().rev().filter(|it| !it.is_leaving());
        let (gone, staying): (Vec<_>, Vec<_>) =
            youngest_first.partition(|it| self.has(cluster, it));
        let held = self.held.get(&key).copied().unwrap_or_default();
        let lacking = Amounts::over(ask.kinds, |kind| {
            (node.load.settled[kind] + held[kind] + ask[kind]).saturating_sub(node.capacity[kind])
        });
        let mut lacking = gone.iter().fold(lacking, |lacking, it| lacking - &it.size);

        let judged = staying.iter().filter_map(|&it| Some((it, judge.without_floors(it).ok()?)));
        let mut candidates: Vec<_> = judged.collect();
        candidates.sort_by_cached_key(|(_, it)| (Reverse(surplus_levels(cluster, it)), it.is_gang));
        let mut more = Self::default();
        for (container, taken) in candidates {
            if more.has(cluster, container) || container.size.kinds.all(|kind| lacking[kind] == 0) {
                continue;
            }
            lacking -= &container.size;
            more.containers.insert(container.seq);
            if taken.is_gang {
                let of_gang = |it: &&&Container| gang_of(cluster, it) == Some(taken.app);
                let along = staying.iter().filter(of_gang).filter(|it| !more.has(cluster, it));
                along.for_each(|it| lacking -= &it.size);
            }
            more.take((container, taken));
        }
        lacking.positive().is_empty().then(|| more.into_victims(cluster))
    }

    fn take(&mut self, victim: Victim<'a>) {
        let (container, taken) = &victim;
        self.containers.insert(container.seq);
        self.gangs.extend(taken.is_gang.then_some(taken.app));
        self.victims.push(victim);
    }

    fn has(&self, cluster: &Cluster, container: &Container) -> bool {
        self.containers.contains(&container.seq)
            || gang_of(cluster, container).is_some_and(|app| self.gangs.contains(&app))
    }

    /// An elastic unit is left out if its whole gang was taken after it.
    fn into_victims(mut self, cluster: &Cluster) -> Vec<Victim<'a>> {
        self.victims.retain(|(container, taken)| {
            taken.is_gang || gang_of(cluster, container).is_none_or(|it| !self.gangs.contains(&it))
        });
        self.victims
    }
}

fn gang_of(cluster: &Cluster, container: &Container) -> Option<AppKey> {
    cluster.gang_of(container).and(container.app())
}

/// How many entities are over their share, from the top of a victim's branch down.
fn surplus_levels(cluster: &Cluster, victim: &Taken) -> usize {
    let branch = cluster.branch(victim.app, victim.lca_depth);
    branch.take_while(|&entity| is_over_share(cluster, entity)).count()
}

fn depth(cluster: &Cluster, entity: Entity) -> usize {
    cluster.queue_of(entity).depth() + usize::from(matches!(entity, Entity::App(_)))
}
