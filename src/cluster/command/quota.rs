//! Limits what each tenant may add to the state.
//!
//! A token confines its holder to some subtrees, at any level, so every queue may be a tenant. Each
//! level has a lower limit than the one above it, and so no one queue can use up its parent's.

use crate::cluster::config::{lineage, parent_of};
use crate::cluster::state::Cluster;
use crate::cluster::state::model::Footprint;
use crate::cluster::types::{ConflictKind, Refusal, limits};

impl Cluster {
    /// Refuses what would take `leaf`, which may have yet to be made, or a queue above it past a
    /// limit. Only what is added is checked, so a queue that is over one limit can still shrink.
    pub(super) fn check_quota(&self, leaf: &str, added: Footprint) -> Result<(), Refusal> {
        let undeclared = limits::QUEUES.saturating_sub(self.queues.len() - self.on_demand.len());
        for name in lineage(leaf) {
            let queue = self.queue_key(name).map(|key| &self.queues[key]);
            let has = queue.map(|queue| queue.footprint).unwrap_or_default();
            let check =
                |field: &str, what: &str, of_cluster: usize, count: fn(Footprint) -> usize| {
                    let limit = of_cluster.div_ceil(lineage(name).count());
                    if count(added) == 0 || count(has) + count(added) <= limit {
                        return Ok(());
                    }
                    let who = if parent_of(name).is_some() { name } else { "the cluster" };
                    let why = format!("would take {who} past its limit of {limit} {what}");
                    Err(Refusal::conflict(ConflictKind::LimitReached, field, why))
                };
            check("app", "apps", limits::APPS, |it| it.apps)?;
            check("request", "requests", limits::REQUESTS, |it| it.requests)?;
            let bytes = "bytes of payloads and localities";
            check("request", bytes, limits::REQUEST_BYTES, |it| it.request_bytes)?;
            if queue.is_some() {
                check("queue", "queues made on demand", undeclared, |it| it.on_demand_queues)?;
            }
        }
        Ok(())
    }
}
