//! The steps of a cycle that look after the claims that stand: Grant, Review and Kill.

use std::sync::Arc;

use foldhash::HashMap;

use super::allocate::place;
use crate::cluster::event::ClaimRef;
use crate::cluster::{
    Claim, Cluster, Container, DropCause, Event, Ids, KillCause, NodeKey, Pass, Phase, Time,
    Transaction,
};
use crate::planner::policy::cause::ClaimantPath;
use crate::planner::policy::floors::{self, Candidate};
use crate::planner::search::node_fit::{NodeFinder, UsageBasis};

fn standing(cluster: &Cluster) -> Vec<Arc<Claim>> {
    cluster.claims.values().cloned().collect()
}

pub fn grant(tx: &mut Transaction, ids: &mut Ids) {
    let mut room = NodeFinder::new(UsageBasis::Now);
    for claim in standing(tx) {
        if tx.requests[claim.request].pending() == 0 {
            continue;
        }
        let node = if is_ready(tx, &claim) {
            Some(claim.node)
        } else {
            room_without(tx, &claim, &mut room)
        };
        if let Some(node) = node {
            tx.spare_victims(&claim, DropCause::PlacedElsewhere);
            place(tx, claim.request, node, Some(claim.id), ids);
            room.note_change(tx, claim.node);
            room.note_change(tx, node);
        }
    }
}

fn is_ready(cluster: &Cluster, claim: &Claim) -> bool {
    let node = &cluster.nodes[claim.node];
    cluster.victims(claim).next().is_none()
        && cluster.may_run_on(&cluster.requests[claim.request], node)
        && UsageBasis::Usage.fits(&node.load, &claim.ask, &node.capacity)
        && UsageBasis::Usage.fits_every_max(cluster, claim.app, &claim.ask)
}

/// A node where the claim's unit would fit if the claim were dissolved.
fn room_without(cluster: &Cluster, claim: &Claim, room: &mut NodeFinder) -> Option<NodeKey> {
    let (request, own) = (&cluster.requests[claim.request], &cluster.nodes[claim.node]);
    let locality = &request.spec.locality;
    let own_might_do = UsageBasis::Usage.fits(&own.load, &claim.ask, &own.capacity);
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
        && UsageBasis::Now.fits(&dissolved.nodes[claim.node].load, &claim.ask, &own.capacity);
    let node = if own_will_do { Some(claim.node) } else { other.map(|(_, node)| node) };
    node.filter(|_| UsageBasis::Now.fits_every_max(&dissolved, claim.app, &claim.ask))
}

/// Judges each claim in a clone from which it and all younger claims are gone.
pub fn review(tx: &mut Transaction) {
    let claims = standing(tx);
    let mut older_only = Cluster::clone(tx);
    for claim in &claims {
        older_only.suppose(claim, false);
    }
    let mut kept = HashMap::default();
    for claim in &claims {
        let kept: &mut u32 = kept.entry(claim.request).or_default();
        let fault = match *kept < older_only.requests[claim.request].pending() {
            true => fault(&older_only, claim, tx.now),
            false => Some(DropCause::Unwanted),
        };
        if let Some(cause) = fault {
            tx.drop_claim(claim, cause);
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
    let claimant_path = ClaimantPath::of(cluster, &cluster.requests[claim.request]);
    let has_cause = |(victim, prey): &(&Container, Candidate)| {
        let record = victim.preemption().map(|id| &cluster.preemptions[&id]);
        record.is_some_and(|record| claimant_path.upholds(&record.reason, prey.lca_depth))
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
    } else if !floors::broken(cluster, &prey, &claimant_path.leeway(|_| true), Pass::CrossQueues)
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
) -> Option<(&'a Container, Candidate<'a>)> {
    let app = victim.app().filter(|_| matches!(victim.phase, Phase::Warned(_)))?;
    Some((
        victim,
        Candidate { app, lca_depth: cluster.lca_depth(claim.app, app), size: &victim.size },
    ))
}

/// Whether the ask fits its node and every `max` once the `warned` victims are gone too.
fn is_enough(cluster: &Cluster, claim: &Claim, warned: &[Candidate]) -> bool {
    let node = &cluster.nodes[claim.node];
    let freed = |depth: usize, kind: usize| -> u64 {
        warned.iter().filter(|prey| prey.lca_depth >= depth).map(|prey| prey.size[kind]).sum()
    };
    let fits_node = |kind| node.lacks(&claim.ask, kind) <= freed(0, kind);
    let mut overflows = UsageBasis::Settled.over_max(cluster, claim.app, &claim.ask);
    cluster.may_run_on(&cluster.requests[claim.request], node)
        && claim.ask.kinds.all(fits_node)
        && overflows.all(|over| freed(cluster.queues[over.queue].depth(), over.kind) >= over.amount)
}

pub fn kill(tx: &mut Transaction) {
    for claim in standing(tx) {
        if claim.due || claim.kill_at > tx.now {
            continue;
        }
        tx.record(Event::ClaimDue(ClaimRef {
            claim: claim.id,
            node: tx.nodes[claim.node].id.clone(),
            app: tx.apps[claim.app].id.clone(),
        }));
        for victim in tx.victims(&claim).map(|victim| victim.seq).collect::<Vec<_>>() {
            tx.order_kill(claim.node, victim, KillCause::Preempted);
        }
    }
}
