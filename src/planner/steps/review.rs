//! The Review step: dropping the claims that no longer hold, which spares their victims.

use foldhash::HashMap;

use crate::cluster::{Claim, Cluster, Container, DropCause, Pass, Phase, Time, Transaction};
use crate::planner::policy::cause::ClaimantPath;
use crate::planner::policy::eligibility::Protection;
use crate::planner::policy::floors::{self, Loss};
use crate::planner::policy::room::UsageBasis;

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
        let is_wanted = *kept < older_only.requests[claim.request].pending();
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
    let warned: Vec<_> =
        cluster.victims(claim).filter_map(|(_, victim)| warned(cluster, claim, victim)).collect();
    let losses: Vec<_> = warned.iter().map(|(_, loss)| *loss).collect();
    if !is_enough(cluster, claim, &losses) {
        return Some(DropCause::NotEnough);
    }
    if claim.due {
        return None;
    }
    let claimant_path = ClaimantPath::of(cluster, &cluster.requests[claim.request]);
    let has_cause = |(victim, loss): &(&Container, Loss)| {
        let record = victim.preemption().map(|id| &cluster.preemptions[&id]);
        record.is_some_and(|record| claimant_path.upholds(&record.reason, loss.lca_depth))
    };
    let is_protected = |(victim, loss): &(&Container, Loss)| {
        Protection::of(cluster, cluster.leaf(loss.app), victim, now).is_some()
    };
    let allowances = claimant_path.allowances(|_| true);
    if !cluster.config.preemption.kills() {
        Some(DropCause::PreemptionOff)
    } else if !warned.iter().all(has_cause) {
        Some(DropCause::NotStarved)
    } else if warned.iter().any(is_protected) {
        Some(DropCause::Protected)
    } else if !floors::broken(cluster, &losses, &allowances, Pass::CrossQueues).is_empty() {
        Some(DropCause::VictimFloor)
    } else {
        None
    }
}

fn warned<'a>(
    cluster: &Cluster,
    claim: &Claim,
    victim: &'a Container,
) -> Option<(&'a Container, Loss<'a>)> {
    let app = victim.app().filter(|_| matches!(victim.phase, Phase::Warned(_)))?;
    Some((victim, Loss::new(cluster, claim.app, app, victim)))
}

/// Whether the ask fits its node and every `max` once the `warned` victims are gone too.
fn is_enough(cluster: &Cluster, claim: &Claim, warned: &[Loss]) -> bool {
    let node = &cluster.nodes[claim.node()];
    let freed = |depth: usize, kind: usize| -> u64 {
        warned.iter().filter(|loss| loss.lca_depth >= depth).map(|loss| loss.size[kind]).sum()
    };
    let fits_node = |kind| node.lacks(&claim.holds[0].ask, kind) <= freed(0, kind);
    let mut overflows = UsageBasis::Settled.over_max(cluster, claim.app, &claim.holds[0].ask);
    cluster.may_run_on(&cluster.requests[claim.request], node)
        && claim.holds[0].ask.kinds.all(fits_node)
        && overflows.all(|over| freed(cluster.queues[over.queue].depth(), over.kind) >= over.amount)
}
