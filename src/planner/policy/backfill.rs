//! When a reservation will fit, and which units may use its free room until then.

use super::room::UsageBasis;
use crate::cluster::{Amounts, Cluster, Container, Load, Node, Phase, Request, Reservation, Time};

/// The time by which a reservation will fit, if all that is in its way is due to end.
pub fn starts_at(cluster: &Cluster, reservation: &Reservation, now: Time) -> Option<Time> {
    reservation.rooms().iter().try_fold(now, |latest, (node, room)| {
        Some(latest.max(free_from(cluster, &cluster.nodes[*node], room, now)?))
    })
}

/// The earliest time by which a node is certain to have `room`.
pub fn free_from(cluster: &Cluster, node: &Node, room: &Amounts, now: Time) -> Option<Time> {
    let fits =
        |load: &Load| room.positive().all(|it| load.committed(it) + room[it] <= node.capacity[it]);
    if cluster.index.limited.is_empty() && !UsageBasis::Settled.has_room(node, room) {
        return None;
    }
    let ends = node.containers.iter().filter_map(|it| Some((due_at(cluster, it, now)?, it)));
    let mut ends: Vec<_> = ends.collect();
    ends.sort_by_key(|&(at, _)| at);

    let (mut ends, mut from, mut load) = (ends.into_iter(), now, node.load);
    while !fits(&load) {
        let (at, container) = ends.next()?;
        load.usage -= &container.size;
        if !container.is_leaving() {
            load.settled -= &container.size;
        }
        from = from.max(at);
    }
    Some(from)
}

fn due_at(cluster: &Cluster, container: &Container, now: Time) -> Option<Time> {
    match &container.phase {
        Phase::Stopping { kill_at, .. } => Some(*kill_at),
        Phase::Killing(kill) => (!kill.stuck).then_some(now),
        Phase::Running | Phase::Warned(_) => {
            Some(cluster.limit_of(container)? + cluster.leaf(container.app()?).settings.grace)
        }
    }
}

/// When a request's next unit, or all of the gang that it leads, would be gone if it started now.
pub fn gone_by(cluster: &Cluster, request: &Request, now: Time) -> Option<Time> {
    let mut longest = request.time_limit?;
    if let Some(demand) = cluster.demand_of(request) {
        for (_, part) in cluster.gang_parts(request.app).filter(|(key, _)| *key != demand.lead) {
            longest = longest.max(part.time_limit?);
        }
    }
    Some(now + longest + cluster.leaf(request.app).settings.grace)
}
