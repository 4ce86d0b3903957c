//! The Grant step: turning each claim whose room is there into containers.

use super::allocate::{place, start_gang};
use crate::cluster::{
    Claim, Cluster, DropCause, Hold, Holds, IdGenerator, Time, Transaction, room_by_node,
};
use crate::planner::policy::backfill::gone_by;
use crate::planner::policy::room::UsageBasis;
use crate::planner::search::backfill::Backfill;
use crate::planner::search::node_fit::NodeFinder;
use crate::planner::search::victims::gang;

pub fn grant(tx: &mut Transaction, ids: &mut IdGenerator) {
    let mut finder = NodeFinder::new(UsageBasis::Now);
    for claim in tx.claims.clone().values() {
        let is_wanted = tx.still_wants(claim.request, claim.is_for_gang, &claim.holds);
        let holds = if !is_wanted || tx.is_past_recall(claim) {
            None
        } else if is_ready(tx, claim) {
            Some(claim.holds.clone())
        } else if claim.is_for_gang {
            room_for_gang_without(tx, claim, tx.now)
        } else {
            room_without(tx, claim, &mut finder, tx.now).map(|hold| [hold].into())
        };
        let Some(holds) = holds else { continue };
        let mut changed: Vec<_> = tx.victims(claim).map(|(node, _)| node).collect();
        changed.extend(claim.holds.iter().chain(&holds).map(|hold| hold.node));
        tx.spare_victims(claim, DropCause::PlacedElsewhere);
        if claim.is_for_gang {
            start_gang(tx, claim.request, &holds, Some(claim.id), ids);
        } else {
            place(tx, claim.request, holds[0].node, Some(claim.id), ids);
        }
        changed.into_iter().for_each(|node| finder.note_change(tx, node));
    }
}

fn is_ready(cluster: &Cluster, claim: &Claim) -> bool {
    let request = &cluster.requests[claim.request];
    let has_room = |(node, room): &(_, _)| UsageBasis::Usage.has_room(&cluster.nodes[*node], room);
    cluster.victims(claim).next().is_none()
        && room_by_node(&claim.holds).iter().all(has_room)
        && cluster.may_run_as_held(request, &claim.holds)
        && UsageBasis::Usage.fits_every_max(cluster, claim.app, &cluster.ask_of(request))
}

/// The state as it would be if the claim were dropped.
fn without(cluster: &Cluster, claim: &Claim, now: Time) -> Cluster {
    let mut dissolved = cluster.clone();
    if might_backfill(cluster, claim) {
        // A start time reads the phases of the victims, which supposing leaves as they are.
        Transaction::new(&mut dissolved, now).drop_claim(claim, DropCause::PlacedElsewhere);
    } else {
        dissolved.suppose(claim, false);
    }
    dissolved
}

fn might_backfill(cluster: &Cluster, claim: &Claim) -> bool {
    cluster.requests[claim.request].time_limit.is_some() && !cluster.reservations.is_empty()
}

/// Where the claim's gang would fit if the claim were dissolved.
fn room_for_gang_without(cluster: &Cluster, claim: &Claim, now: Time) -> Option<Holds> {
    let (dissolved, lead) = (without(cluster, claim, now), &cluster.requests[claim.request]);
    let (gone, mut backfill) = (gone_by(cluster, lead, now), Backfill::new(now));
    let is_backfill = |node| gone.is_some_and(|gone| backfill.takes(&dissolved, node, gone));
    gang::place(&dissolved, lead, is_backfill).map(|(_, holds)| holds)
}

/// Where the claim's unit would fit if the claim were dissolved.
fn room_without(
    cluster: &Cluster,
    claim: &Claim,
    finder: &mut NodeFinder,
    now: Time,
) -> Option<Hold> {
    let (request, hold) = (&cluster.requests[claim.request], &claim.holds[0]);
    let (locality, own) = (&request.spec.locality, &cluster.nodes[hold.node]);
    let own_might_do = UsageBasis::Usage.fits(&own.load, &hold.ask, &own.capacity);
    let mut levels = locality.levels().iter();
    let other = levels.find_map(|&level| {
        Some((level, finder.find_at(cluster, request, level, Some(hold.node))?))
    });
    if other.is_none() && !own_might_do && !might_backfill(cluster, claim) {
        return None;
    }

    let dissolved = without(cluster, claim, now);
    let places = [other, Backfill::new(now).find(&dissolved, request)];
    let other = places.into_iter().flatten().min_by_key(|(level, _)| *level);
    let widest = other.map_or(locality.relax_to, |(level, _)| level);
    let own_will_do = own.suits(locality)
        && cluster.level_of(locality, own) <= widest
        && UsageBasis::Now.fits(&dissolved.nodes[hold.node].load, &hold.ask, &own.capacity);
    let node = if own_will_do { hold.node } else { other?.1 };
    let is_within_max = UsageBasis::Now.fits_every_max(&dissolved, claim.app, &hold.ask);
    is_within_max.then(|| Hold { node, ..hold.clone() })
}
