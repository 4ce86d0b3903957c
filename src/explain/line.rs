//! An app's place among the waiting apps of its leaf, in fair order.

use crate::cluster::{AppKey, Cluster, Entity, Name, Policy, Time};
use crate::planner::policy::equivalence::Memo;
use crate::planner::policy::order::{Rank, rank};

/// Only so many apps are counted, since every waiting client asks several times a second.
pub const MOST_AHEAD: u32 = 10_000;

#[derive(Clone)]
pub struct Place {
    pub queue: Name,
    pub ahead: u32,
    /// How many apps wait in the leaf, with this one.
    pub waiting: u32,
}

pub fn place(cluster: &Cluster, key: AppKey, now: Time) -> Place {
    let (app, leaf) = (&cluster.apps[key], cluster.leaf(key));
    let own = rank(cluster, Entity::App(key), now);
    // No later arrival of the same priority passes an app that holds nothing.
    let holds_nothing = app.containers.is_empty() && app.claims == 0 && app.spec.weight > 0.0;
    let goes_by_arrival = holds_nothing || leaf.settings.policy == Policy::Fifo;
    let rivals = leaf.active.iter().take_while(|&(&(priority, _), &other)| {
        priority.0 >= app.spec.priority && !(goes_by_arrival && other == key)
    });
    let mut standings = Memo::new();
    let ahead = rivals.filter(|&(&(_, arrival), &other)| {
        let standing = || rank(cluster, Entity::App(other), now).standing;
        cluster.apps[other].waiting > 0
            && Rank { standing: standings.get(cluster, other, standing), arrival } < own
    });
    let ahead = ahead.take(MOST_AHEAD as usize).count() as u32;
    Place { queue: leaf.name.clone(), ahead, waiting: leaf.waiting_below }
}
