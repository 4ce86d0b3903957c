//! Applies the end of a cycle, and which requests it left blocked.

use super::error::{ApplyResult, Inconsistent, ensure};
use crate::cluster::log::event::{PlanMade, RequestRef};
use crate::cluster::log::{
    Among, AuditRow, BlockSpan, Blocked, BlockingChanged, ClassMember, LargeClass, PlanSpan,
    WaitReason,
};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{Blocking, LoggedAs, WaitHistory};
use crate::cluster::state::query::Candidate;
use crate::cluster::types::{Name, Seq};

impl Cluster {
    pub(super) fn request_blocked(
        &mut self,
        event: &Blocked,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        self.block(self.named(&event.app, &event.request), event.reason, audit_rows)?;
        self.blockings.insert(self.seq, Blocking { standing: 1, logged: LoggedAs::Single });
        let span = BlockSpan { blocked: event.clone(), from: self.seq, until: None };
        audit_rows.push(AuditRow::Block(span));
        Ok(())
    }

    pub(super) fn request_unblocked(
        &mut self,
        event: &RequestRef,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        self.unblock(self.named(&event.app, &event.request), audit_rows)
    }

    pub(super) fn blocking_changed(
        &mut self,
        event: &BlockingChanged,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        let &BlockingChanged { reason, count, .. } = event;
        let candidates = self.candidates(&event.among, &event.was, usize::MAX);
        let members = candidates.and_then(|it| event.members(it)).filter(|it| !it.is_empty());
        let members = members.ok_or_else(|| Inconsistent("its members are not there".into()))?;

        let seq = self.seq;
        let is_small = count <= BlockingChanged::SMALL;
        if is_small {
            audit_rows.extend(members.iter().map(|member| {
                let (app, request) = member.id.clone();
                AuditRow::ClassMember(ClassMember { seq, app, request, reason, until: None })
            }));
        } else if let Among::Leaf { queue, first, last } = event.among.clone() {
            audit_rows.push(AuditRow::LargeClass(LargeClass { seq, queue, first, last }));
        }

        let Some(reason) = reason else {
            return members.into_iter().try_for_each(|it| self.unblock(it, audit_rows));
        };
        let logged = if is_small { LoggedAs::SmallClass } else { LoggedAs::LargeClass };
        self.blockings.insert(seq, Blocking { standing: count, logged });
        members.into_iter().try_for_each(|it| self.block(it, reason, audit_rows))
    }

    fn named(&self, app: &Name, request: &Name) -> Candidate {
        Candidate { id: (app.clone(), request.clone()), request: self.request_key(app, request) }
    }

    fn block(
        &mut self,
        Candidate { id, request }: Candidate,
        reason: WaitReason,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        let request = request.map_or_else(|| self.require_request(&id.0, &id.1), Ok)?;
        self.requests[request].waited.since.get_or_insert(self.now);
        if let Some(earlier) = self.blocked.insert(id.clone(), (self.seq, reason)) {
            self.end_block(id, earlier, audit_rows);
        }
        Ok(())
    }

    fn unblock(
        &mut self,
        Candidate { id, request }: Candidate,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        if let Some(request) = request {
            self.requests[request].waited = WaitHistory::default();
        }
        let block = self.blocked.remove(&id);
        let block = block.ok_or_else(|| Inconsistent("it was not blocked".into()))?;
        self.end_block(id, block, audit_rows);
        Ok(())
    }

    fn end_block(
        &mut self,
        (app, request): (Name, Name),
        (from, reason): (Seq, WaitReason),
        audit_rows: &mut Vec<AuditRow>,
    ) {
        let blocking = &mut self.blockings[&from];
        blocking.standing -= 1;
        let Blocking { standing, logged } = *blocking;
        if standing == 0 {
            self.blockings.remove(&from);
        }
        let until = Some(self.seq);
        match logged {
            LoggedAs::Single => {
                let blocked = Blocked { app, request, reason };
                audit_rows.push(AuditRow::Block(BlockSpan { blocked, from, until }));
            }
            LoggedAs::SmallClass => {
                let member = ClassMember { seq: from, app, request, reason: Some(reason), until };
                audit_rows.push(AuditRow::ClassMember(member));
            }
            LoggedAs::LargeClass => {}
        }
    }

    pub(super) fn plan_made(
        &mut self,
        event: &PlanMade,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        ensure(event.first <= self.seq, "the plan begins after it ends")?;
        let is_counted_right = event.blocked_count.is_none_or(|it| it == self.blocked.len());
        ensure(is_counted_right, "it miscounts the blocked requests")?;
        self.protected = event.protected.as_slice().into();
        let oldest_block = self.blockings.get_min().map_or(self.seq, |&(seq, _)| seq);
        let span = PlanSpan { id: event.plan, first: event.first, last: self.seq, oldest_block };
        audit_rows.push(AuditRow::Plan(span));
        Ok(())
    }
}
