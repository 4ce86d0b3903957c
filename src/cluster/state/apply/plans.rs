//! Applies the end of a cycle, and which requests it left blocked.

use super::error::{ApplyResult, ensure};
use crate::cluster::log::event::PlanMade;
use crate::cluster::log::{AuditRow, BlockSpan, Blocked, PlanSpan};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::types::Name;

impl Cluster {
    pub(super) fn request_blocked(
        &mut self,
        blocked: &Blocked,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        let request = self.require_request(&blocked.app, &blocked.request)?;
        self.requests[request].waited.since.get_or_insert(self.now);
        self.unblock(&blocked.app, &blocked.request, audit_rows);
        let key = (blocked.app.clone(), blocked.request.clone());
        self.blocked.insert(key, (self.seq, blocked.reason));
        audit_rows.push(AuditRow::Block(BlockSpan {
            blocked: blocked.clone(),
            from: self.seq,
            until: None,
        }));
        Ok(())
    }

    pub(super) fn unblock(
        &mut self,
        app: &Name,
        request: &Name,
        audit_rows: &mut Vec<AuditRow>,
    ) -> bool {
        let Some((from, reason)) = self.blocked.remove(&(app.clone(), request.clone())) else {
            return false;
        };
        let blocked = Blocked { app: app.clone(), request: request.clone(), reason };
        audit_rows.push(AuditRow::Block(BlockSpan { blocked, from, until: Some(self.seq) }));
        true
    }

    pub(super) fn plan_made(
        &mut self,
        event: &PlanMade,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        ensure(event.first <= self.seq, "the plan begins after it ends")?;
        self.protected = event.protected.as_slice().into();
        let oldest_block = self.blocked.values().map(|(since, _)| *since).min().unwrap_or(self.seq);
        let span = PlanSpan { id: event.plan, first: event.first, last: self.seq, oldest_block };
        audit_rows.push(AuditRow::Plan(span));
        Ok(())
    }
}
