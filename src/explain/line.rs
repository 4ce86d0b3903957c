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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::MOST_AHEAD;
    use crate::explain::explain;
    use crate::planner::tests::support::harness::Harness;

    #[test]
    fn the_count_stops_far_back_in_line() {
        let mut harness = Harness::new(json!({}));
        harness.heartbeat("n", json!({"capacity": {"gpu": 1}, "containers": []}));
        for number in 1..=MOST_AHEAD + 2 {
            let app = format!("app{number}");
            harness.app(&app, "root.default");
            harness.request(&app, "main", json!({"resources": {"gpu": 1}, "count": 1}));
        }
        for (app, place, words) in [
            ("app10000", 10_000, "Its app is number 10000 of 10002 in line"),
            ("app10002", 10_001, "At least 10000 of the 10002 apps in line"),
        ] {
            let (cluster, app) = (&harness.cluster, harness.cluster.app_key(app).unwrap());
            let wait =
                explain(cluster, harness.now, app, cluster.apps[app].pending.values()).remove(0);
            assert_eq!(wait.place_in_line, Some(place));
            assert!(wait.text.contains(words), "{}", wait.text);
        }
    }
}
