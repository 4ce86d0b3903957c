//! The steps of a cycle that look after the claims that stand: Grant, Review and Kill.

use std::sync::Arc;

use foldhash::HashMap;

use super::allocate::place;
use crate::cluster::event::ClaimRef;
use crate::cluster::{
    Claim, Cluster, Container, DropCause, Event, Ids, Journal, KillCause, NodeKey, Pass, Phase,
    Time,
};
use crate::planner::policy::cause::Ladder;
use crate::planner::policy::floors::{self, Prey};
use crate::planner::search::node_fit::{Horizon, Room};

fn standing(cluster: &Cluster) -> Vec<Arc<Claim>> {
    cluster.claims.values().cloned().collect()
}

pub fn grant(journal: &mut Journal, ids: &mut Ids) {
    let mut room = Room::new(Horizon::Now);
    for claim in standing(journal) {
        if journal.requests[claim.request].pending() == 0 {
            continue;
        }
        let node = if is_ready(journal, &claim) {
            Some(claim.node)
        } else {
            room_without(journal, &claim, &mut room)
        };
        if let Some(node) = node {
            journal.spare_victims(&claim, DropCause::PlacedElsewhere);
            place(journal, claim.request, node, Some(claim.id), ids);
            room.note_change(journal, claim.node);
            room.note_change(journal, node);
        }
    }
}

fn is_ready(cluster: &Cluster, claim: &Claim) -> bool {
    let node = &cluster.nodes[claim.node];
    cluster.victims(claim).next().is_none()
        && cluster.may_run_on(&cluster.requests[claim.request], node)
        && Horizon::Usage.fits(&node.load, &claim.ask, &node.capacity)
        && Horizon::Usage.fits_every_max(cluster, claim.app, &claim.ask)
}

/// A node where the claim's unit would fit if the claim were dissolved.
fn room_without(cluster: &Cluster, claim: &Claim, room: &mut Room) -> Option<NodeKey> {
    let (request, own) = (&cluster.requests[claim.request], &cluster.nodes[claim.node]);
    let locality = &request.spec.locality;
    let own_might_do = Horizon::Usage.fits(&own.load, &claim.ask, &own.capacity);
    let mut levels = locality.levels().iter();
    let other = levels
        .find_map(|&level| Some((level, room.find_at(cluster, request, level, Some(claim.node))?)));
    if other.is_none() && !own_might_do {
        return None;
    }

    let mut dissolved = cluster.clone();
    dissolved.suppose(claim, false);
    let widest = other.map_or(locality.relax_to, |(level, _)| level);
    let own_will_do = own.suits(locality)
        && cluster.level_of(locality, own) <= widest
        && Horizon::Now.fits(&dissolved.nodes[claim.node].load, &claim.ask, &own.capacity);
    let node = if own_will_do { Some(claim.node) } else { other.map(|(_, node)| node) };
    node.filter(|_| Horizon::Now.fits_every_max(&dissolved, claim.app, &claim.ask))
}

/// Judges each claim in a clone from which it and all younger claims are gone.
pub fn review(journal: &mut Journal) {
    let claims = standing(journal);
    let mut older_only = Cluster::clone(journal);
    for claim in &claims {
        older_only.suppose(claim, false);
    }
    let mut kept = HashMap::default();
    for claim in &claims {
        let kept: &mut u32 = kept.entry(claim.request).or_default();
        let fault = match *kept < older_only.requests[claim.request].pending() {
            true => fault(&older_only, claim, journal.now),
            false => Some(DropCause::Unwanted),
        };
        if let Some(cause) = fault {
            journal.drop_claim(claim, cause);
        } else {
            *kept += 1;
            older_only.suppose(claim, true);
        }
    }
}

/// Why a claim that `cluster` does not count should be dropped, if it should.
fn fault(cluster: &Cluster, claim: &Claim, now: Time) -> Option<DropCause> {
    let warned: Vec<_> =
        cluster.victims(claim).filter_map(|victim| warned(cluster, claim, victim)).collect();
    let prey: Vec<_> = warned.iter().map(|(_, prey)| *prey).collect();
    if !is_enough(cluster, claim, &prey) {
        return Some(DropCause::NotEnough);
    }
    if claim.due {
        return None;
    }
    let ladder = Ladder::of(cluster, &cluster.requests[claim.request]);
    let has_cause = |(victim, prey): &(&Container, Prey)| {
        let record = victim.preemption().map(|id| &cluster.preemptions[&id]);
        record.is_some_and(|record| ladder.upholds(&record.reason, prey.fork))
    };
    if !cluster.config.preemption.kills() {
        Some(DropCause::PreemptionOff)
    } else if !warned.iter().all(has_cause) {
        Some(DropCause::NotStarved)
    } else if warned
        .iter()
        .any(|(victim, prey)| floors::is_protected(cluster, cluster.leaf(prey.app), victim, now))
    {
        Some(DropCause::Protected)
    } else if !floors::broken(cluster, &prey, &ladder.leeway(|_| true), Pass::CrossQueues)
        .is_empty()
    {
        Some(DropCause::VictimFloor)
    } else {
        None
    }
}

fn warned<'a>(
    cluster: &Cluster,
    claim: &Claim,
    victim: &'a Container,
) -> Option<(&'a Container, Prey<'a>)> {
    let app = victim.app().filter(|_| matches!(victim.phase, Phase::Warned(_)))?;
    Some((victim, Prey { app, fork: cluster.fork(claim.app, app), size: &victim.size }))
}

/// Whether the ask fits its node and every `max` once the `warned` victims are gone too.
fn is_enough(cluster: &Cluster, claim: &Claim, warned: &[Prey]) -> bool {
    let node = &cluster.nodes[claim.node];
    let freed = |depth: usize, kind: usize| -> u64 {
        warned.iter().filter(|prey| prey.fork >= depth).map(|prey| prey.size[kind]).sum()
    };
    let fits_node = |kind| node.lacks(&claim.ask, kind) <= freed(0, kind);
    let mut overflows = Horizon::Settled.over_max(cluster, claim.app, &claim.ask);
    cluster.may_run_on(&cluster.requests[claim.request], node)
        && claim.ask.kinds.all(fits_node)
        && overflows.all(|over| freed(cluster.queues[over.queue].depth(), over.kind) >= over.amount)
}

pub fn kill(journal: &mut Journal) {
    for claim in standing(journal) {
        if claim.due || claim.kill_at > journal.now {
            continue;
        }
        journal.record(Event::ClaimDue(ClaimRef {
            claim: claim.id,
            node: journal.nodes[claim.node].id.clone(),
            app: journal.apps[claim.app].id.clone(),
        }));
        for victim in journal.victims(&claim).map(|victim| victim.seq).collect::<Vec<_>>() {
            journal.order_kill(claim.node, victim, KillCause::Preempted);
        }
    }
}
