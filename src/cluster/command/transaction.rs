//! The transaction through which commands and cycles log their events.

use std::ops::Deref;

use crate::cluster::log::AuditRow;
use crate::cluster::log::event::Event;
use crate::cluster::state::Cluster;
use crate::cluster::types::{Refusal, Seq, Time};

/// The only way to change a live cluster. Each event is applied as it is recorded, by the same code
/// as on replay, so the next decision sees it.
///
/// The other files of this folder add the changes that take several events.
pub struct Transaction<'a> {
    cluster: &'a mut Cluster,
    pub now: Time,
    pub events: Vec<Event>,
    pub audit_rows: Vec<AuditRow>,
}

/// A point in a transaction, from which later events and audit rows can be found.
#[derive(Clone, Copy)]
pub struct TransactionMark {
    pub seq: Seq,
    pub events: usize,
    pub audit_rows: usize,
}

impl Deref for Transaction<'_> {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.cluster
    }
}

impl<'a> Transaction<'a> {
    pub fn new(cluster: &'a mut Cluster, now: Time) -> Self {
        Self { now: now.max(cluster.now), cluster, events: Vec::new(), audit_rows: Vec::new() }
    }

    pub fn position(&self) -> TransactionMark {
        TransactionMark {
            seq: self.seq,
            events: self.events.len(),
            audit_rows: self.audit_rows.len(),
        }
    }

    pub fn record(&mut self, event: Event) {
        if let Err(fault) = self.cluster.apply(self.now, &event, &mut self.audit_rows) {
            panic!("{event:?} was decided but cannot be applied: {fault}");
        }
        self.events.push(event);
    }

    /// Runs `steps`, and rolls back all of their events if they are refused.
    pub fn atomically(
        &mut self,
        steps: impl FnOnce(&mut Self) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let before = self.cluster.clone();
        let now = self.now;
        let start = self.position();
        steps(self).inspect_err(|_| {
            *self.cluster = before;
            self.now = now;
            self.events.truncate(start.events);
            self.audit_rows.truncate(start.audit_rows);
        })
    }
}
