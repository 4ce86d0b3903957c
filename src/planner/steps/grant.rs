//! The Grant step: turning each claim whose room is there into a container.

use super::allocate::place;
use crate::cluster::{Claim, Cluster, DropCause, IdGenerator, NodeKey, Transaction};
use crate::planner::policy::room::UsageBasis;
use crate::planner::search::node_fit::NodeFinder;

pub fn grant(tx: &mut Transaction, ids: &mut IdGenerator) {
    let mut finder = NodeFinder::new(UsageBasis::Now);
    for claim in tx.claims.clone().values() {
        if tx.requests[claim.request].pending() == 0 {
            continue;
        }
        let node = if is_ready(tx, claim) {
            Some(claim.node())
        } else {
            room_without(tx, claim, &mut finder)
        };
        if let Some(node) = node {
            tx.spare_victims(claim, DropCause::PlacedElsewhere);
            place(tx, claim.request, node, Some(claim.id), ids);
            finder.note_change(tx, claim.node());
            finder.note_change(tx, node);
        }
    }
}

fn is_ready(cluster: &Cluster, claim: &Claim) -> bool {
    let node = &cluster.nodes[claim.node()];
    UsageBasis::Usage.fits(&node.load, &claim.holds[0].ask, &node.capacity)
        && cluster.victims(claim).next().is_none()
        && cluster.may_run_on(&cluster.requests[claim.request], node)
        && UsageBasis::Usage.fits_every_max(cluster, claim.app, &claim.holds[0].ask)
}

/// A node where the claim's unit would fit if the claim were dissolved.
fn room_without(cluster: &Cluster, claim: &Claim, finder: &mut NodeFinder) -> Option<NodeKey> {
    let (request, own) = (&cluster.requests[claim.request], &cluster.nodes[claim.node()]);
    let locality = &request.spec.locality;
    let own_might_do = UsageBasis::Usage.fits(&own.load, &claim.holds[0].ask, &own.capacity);
    let mut levels = locality.levels().iter();
    let other = levels.find_map(|&level| {
        Some((level, finder.find_at(cluster, request, level, Some(claim.node()))?))
    });
    if other.is_none() && !own_might_do {
        return None;
    }

    let mut dissolved = cluster.clone();
    dissolved.suppose(claim, false);
    let widest = other.map_or(locality.relax_to, |(level, _)| level);
    let own_will_do = own.suits(locality)
        && cluster.level_of(locality, own) <= widest
        && UsageBasis::Now.fits(
            &dissolved.nodes[claim.node()].load,
            &claim.holds[0].ask,
            &own.capacity,
        );
    let node = if own_will_do { Some(claim.node()) } else { other.map(|(_, node)| node) };
    node.filter(|_| UsageBasis::Now.fits_every_max(&dissolved, claim.app, &claim.holds[0].ask))
}
