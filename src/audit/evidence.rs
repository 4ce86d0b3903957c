//! What the log says of a preemption beyond its record: its verification, the alternatives to its
//! victim, and what was on its node.

use super::occupancy::NodeOccupancy;
use super::verify::{verify_against, verify_preemption};
use crate::api::{Scope, Verification};
use crate::cluster::Preemption;
use crate::explain::Alternatives;
use crate::store::{Store, StoreError};

/// All the evidence on one preemption, redacted for its reader. A damaged log leaves only the
/// verification, which reports the damage.
pub struct Evidence {
    pub verification: Verification,
    pub alternatives: Option<Alternatives>,
    pub node: Option<NodeOccupancy>,
}

impl Evidence {
    /// Rebuilds the state before the decision once, for all three parts.
    pub async fn read(store: Store, record: Preemption, scope: Scope) -> Result<Self, StoreError> {
        let Ok(cycle) = store.cycle_around(record.seq).await else {
            let verification = scope.view_verification(verify_preemption(&store, &record).await?);
            return Ok(Self { verification, alternatives: None, node: None });
        };
        let verification = verify_against(&store, &record, &cycle).await?;
        let events: Vec<_> = cycle.entries.iter().map_while(|entry| entry.event().ok()).collect();
        let alternatives = crate::explain::alternatives(&cycle.before.cluster, &events, &record);
        Ok(Self {
            verification: scope.view_verification(verification),
            alternatives: alternatives.map(|found| scope.view_alternatives(found)),
            node: NodeOccupancy::replay(cycle, &record, &scope),
        })
    }
}

/// Why the record's victim was chosen over the others. No name in the answer is withheld.
pub async fn alternatives(store: &Store, record: &Preemption) -> Result<Alternatives, StoreError> {
    let cycle = store.cycle_around(record.seq).await?;
    let events: Vec<_> =
        cycle.entries.iter().map(|entry| entry.event()).collect::<Result<_, _>>()?;
    crate::explain::alternatives(&cycle.before.cluster, &events, record).ok_or_else(|| {
        StoreError::damaged(record.seq, "the state before it gives the claim no cause")
    })
}
