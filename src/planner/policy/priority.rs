//! What an app's priority gives it against the other apps of its leaf.

use crate::cluster::{AppKey, Cluster, Entity, Request, Time};

/// A claimant's cause against the lower priorities of its leaf.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Precedence {
    pub priority: i32,
    /// Whether it has no other cause in its leaf, and so none against its equals.
    pub is_sole_cause: bool,
}

impl Precedence {
    pub fn is_over(self, cluster: &Cluster, app: AppKey) -> bool {
        cluster.apps[app].spec.priority < self.priority
    }
}

/// From when a request has the cause `priority`, if a lower one has a container or a reservation in
/// its leaf.
pub fn cause_from(cluster: &Cluster, request: &Request) -> Option<Time> {
    let (app, leaf) = (&cluster.apps[request.app], cluster.leaf(request.app));
    let is_lower = |priority: i32| priority < app.spec.priority;
    // Only an active app counts, so a leaf of equals needs no further look.
    leaf.active_weights.get_min().filter(|(lowest, _)| is_lower(*lowest))?;
    let mut reservers = cluster
        .reservations
        .values()
        .map(|it| &cluster.requests[it.request])
        .filter(|it| it.waiting)
        .map(|it| &cluster.apps[it.app]);
    let has_cause = leaf.settings.preempt_within_leaf
        && (leaf.held_priorities().next().is_some_and(is_lower)
            || reservers.any(|other| other.queue == app.queue && is_lower(other.spec.priority)));
    leaf.settings.fair_share_timeout.deadline(request.made_at).filter(|_| has_cause)
}

/// Whether an entity is an app, and an active one of its leaf has a higher priority.
pub fn is_outranked(cluster: &Cluster, entity: Entity) -> bool {
    let Entity::App(app) = entity else { return false };
    let highest = cluster.leaf(app).active_weights.get_max();
    highest.is_some_and(|&(highest, _)| cluster.apps[app].spec.priority < highest)
}

/// Whether a first container of the app would add to the outranking of others in its leaf.
pub fn would_be_outranked_anew(cluster: &Cluster, app: AppKey) -> bool {
    let priority = cluster.apps[app].spec.priority;
    let next = cluster.leaf(app).holders.range((priority, 0)..).next();
    next.is_some_and(|(&(next, _), _)| next > priority)
}
