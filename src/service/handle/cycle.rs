//! Bringing the state up to date before a cycle or a dry run plans on it.

use super::Service;
use crate::cluster::Transaction;

impl Service {
    /// Logs what the service tracks outside the state and a cycle must see: the grace that was
    /// lost, and the nodes that have missed their heartbeats.
    pub(in crate::service) fn prepare_cycle(&self, tx: &mut Transaction) {
        self.extend_grace(tx);
        for node in self.liveness.overdue(tx, tx.now) {
            tx.mark_unresponsive(node);
        }
    }

    pub(in crate::service) fn extend_grace(&self, tx: &mut Transaction) {
        if let Some(stall) = self.grace.stall(tx.now) {
            tx.extend_grace(|since| stall.lost(since));
        }
    }
}
