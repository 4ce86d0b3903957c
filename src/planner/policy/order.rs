//! Fair order: whose pending unit is allocated next.

use std::cmp::Reverse;

use crate::cluster::{Cluster, Entity, Policy, RankBy, Seq, Time};
use crate::planner::quantize::quantize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    BelowMin,
    BelowShare,
    Satisfied,
}

/// An entity's priority, its need, and its two measures of use.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Standing(Reverse<i32>, Need, [u64; 2]);

/// Among siblings, the least goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub standing: Standing,
    /// The `seq` of its earliest app with a pending unit.
    pub arrival: Seq,
}

pub fn rank(cluster: &Cluster, entity: Entity, now: Time) -> Rank {
    let arrival = match entity {
        Entity::Queue(queue) => cluster.queues[queue].pending_apps.get_min().copied(),
        Entity::App(app) => Some(cluster.apps[app].seq),
    };
    Rank { standing: standing(cluster, entity, now), arrival: arrival.unwrap_or(Seq::MAX) }
}

fn standing(cluster: &Cluster, entity: Entity, now: Time) -> Standing {
    let queue = cluster.queue_of(entity);
    let (priority, weight) = match entity {
        Entity::Queue(_) => (Reverse(0), queue.settings.weight),
        Entity::App(app) => {
            (Reverse(cluster.apps[app].spec.priority), cluster.apps[app].spec.weight)
        }
    };
    if matches!(entity, Entity::App(_)) && queue.settings.policy == Policy::Fifo {
        return Standing(priority, Need::Satisfied, [0, 0]);
    }
    let (settled, fair) = (&cluster.load(entity).settled, cluster.fair_share(entity));
    let need = if cluster.min_target(entity).is_some_and(|target| target.is_below(settled)) {
        Need::BelowMin
    } else if fair.is_below(settled) {
        Need::BelowShare
    } else {
        Need::Satisfied
    };
    let per_weight = |amount: &dyn Fn(usize) -> f64| {
        let present = fair.counted.into_iter().filter(|&kind| cluster.capacity[kind] > 0);
        let fractions = present.map(|kind| amount(kind) / cluster.capacity[kind] as f64);
        if weight > 0.0 { quantize(fractions.fold(0.0, f64::max) / weight) } else { u64::MAX }
    };
    let usage = per_weight(&|kind| settled[kind] as f64);
    let Entity::Queue(key) = entity else { return Standing(priority, need, [usage, 0]) };
    let used = cluster.history(key, now).used;
    let history = per_weight(&|kind| used[kind]);
    match queue.parent().map(|parent| cluster.queues[parent].settings.rank_by) {
        Some(RankBy::History) => Standing(priority, need, [history, usage]),
        _ => Standing(priority, need, [usage, history]),
    }
}
