//! The Review step: dropping the claims that no longer hold, which spares their victims.

use foldhash::HashMap;

use crate::cluster::{
    Amounts, AppKey, Claim, Cluster, Container, DropCause, NodeKey, Pass, Phase, Time, Transaction,
    room_by_node,
};
use crate::planner::policy::cause::ClaimantPath;
use crate::planner::policy::eligibility::Protection;
use crate::planner::policy::ledger::Ledger;
use crate::planner::policy::room::{Overflow, UsageBasis};

/// Judges each claim in a copy of the state from which it and all younger claims are gone.
pub fn review(tx: &mut Transaction) {
    let claims = tx.claims.clone();
    let mut older_only = Cluster::clone(tx);
    for claim in claims.values() {
        older_only.suppose(claim, false);
    }
    let mut kept = HashMap::default();
    for claim in claims.values() {
        let kept: &mut u32 = kept.entry(claim.request).or_default();
        let is_wanted = *kept < older_only.requests[claim.request].pending()
            && older_only.still_wants(claim.request, claim.is_for_gang, &claim.holds);
        let fault =
            if is_wanted { fault(&older_only, claim, tx.now) } else { Some(DropCause::Unwanted) };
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
    let warned = cluster.victims(claim).filter(|(_, it)| matches!(it.phase, Phase::Warned(_)));
    let (nodes, warned): (Vec<_>, Vec<_>) =
        warned.filter_map(|(node, it)| Some((node, (it.app()?, it)))).unzip();
    if !is_enough(cluster, claim, &nodes, &warned) {
        return Some(DropCause::NotEnough);
    }
    if claim.due || cluster.is_past_recall(claim) {
        return None;
    }
    let claimant_path = ClaimantPath::of(cluster, &cluster.requests[claim.request]);
    let has_cause = |&(app, victim): &(AppKey, &Container)| {
        let record = victim.preemption().map(|id| &cluster.preemptions[&id]);
        record.is_some_and(|record| claimant_path.upholds(cluster, &record.reason, app))
    };
    let is_protected = |&(app, victim): &(AppKey, &Container)| {
        Protection::of(cluster, cluster.leaf(app), victim, now).is_some()
    };
    let allowances = claimant_path.allowances_clocks_aside(cluster);
    if !cluster.config.preemption.kills() {
        Some(DropCause::PreemptionOff)
    } else if !warned.iter().all(has_cause) {
        Some(DropCause::NotStarved)
    } else if warned.iter().any(is_protected) {
        Some(DropCause::Protected)
    } else if !Ledger::of(cluster, claim.app, &warned).keeps_floors(
        cluster,
        &allowances,
        Pass::CrossQueues,
    ) {
        Some(DropCause::VictimFloor)
    } else {
        None
    }
}

/// Whether the claim fits its nodes and every `max` once the `warned` victims, which are on `nodes`,
/// are gone too.
fn is_enough(
    cluster: &Cluster,
    claim: &Claim,
    nodes: &[NodeKey],
    warned: &[(AppKey, &Container)],
) -> bool {
    let mut freed = HashMap::<_, Amounts>::default();
    for (&node, (_, victim)) in nodes.iter().zip(warned) {
        *freed.entry(node).or_default() += &victim.size;
    }
    let fits_node = |(key, room): (NodeKey, Amounts)| {
        let (node, freed) = (&cluster.nodes[key], freed.get(&key).copied().unwrap_or_default());
        room.positive().all(|it| node.load.settled[it] + room[it] <= node.capacity[it] + freed[it])
    };
    let fits_max = |over: Overflow| {
        let under = warned.iter().filter(|(app, _)| cluster.leaf(*app).path.contains(&over.queue));
        under.map(|(_, victim)| victim.size[over.kind]).sum::<u64>() >= over.amount
    };
    let request = &cluster.requests[claim.request];
    let ask = cluster.ask_of(request);
    cluster.may_run_as_held(request, &claim.holds)
        && room_by_node(&claim.holds).into_iter().all(fits_node)
        && UsageBasis::Settled.over_max(cluster, claim.app, &ask).all(fits_max)
}
