//! The Kill step: ordering the victims of a claim killed once their grace is over.

use crate::cluster::event::ClaimRef;
use crate::cluster::{Event, KillCause, Transaction};

pub fn kill(tx: &mut Transaction) {
    for claim in tx.claims.clone().values() {
        if claim.due || claim.kill_at > tx.now {
            continue;
        }
        tx.record(Event::ClaimDue(ClaimRef {
            claim: claim.id,
            node: tx.nodes[claim.node()].id.clone(),
            app: tx.apps[claim.app].id.clone(),
        }));
        for (node, victim) in tx.victims(claim).map(|(node, it)| (node, it.seq)).collect::<Vec<_>>()
        {
            tx.order_kill(node, victim, KillCause::Preempted);
        }
    }
}
