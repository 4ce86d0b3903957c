//! Keeps today's meter of each account, and gives a row for every change to one.
//!
//! A meter holds the sum of the containers of its account's apps. So an app that changes its queue
//! must give each of them up with `meter_release` before, and take it with `meter_hold` after.

use std::sync::Arc;

use crate::cluster::log::{Account, AppResult, AuditRow, EndCause, EndedContainer, Meter, Reading};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{App, AppKey, Container};
use crate::cluster::types::{Resources, Span};

impl Cluster {
    /// Call this at the first event of a day. Only the accounts that hold something keep a meter.
    pub(super) fn begin_day(&mut self, audit_rows: &mut Vec<AuditRow>) {
        for (account, meter) in std::mem::take(&mut self.meters) {
            if meter.reading.holds_something() {
                let reading = meter.reading.carried_over(self.now.midnight());
                let meter = Arc::new(Meter { account: account.clone(), seq: self.seq, reading });
                audit_rows.push(AuditRow::Meter(meter.clone()));
                self.meters.insert(account, meter);
            }
        }
    }

    /// Call this when a container becomes an app's.
    pub(super) fn meter_start(&mut self, container: &Container, audit_rows: &mut Vec<AuditRow>) {
        let Some(app) = container.app() else { return };
        if !std::mem::replace(&mut self.apps[app].tally.has_started, true) {
            let App { tally, registered_at, .. } = &self.apps[app];
            let wait = container.started_at - tally.ready_at.unwrap_or(*registered_at);
            self.edit_meter(app, audit_rows, |reading| {
                reading.jobs.started += 1;
                reading.jobs.waited += wait.millis() as u128;
            });
        }
        self.meter_hold(app, &container.size.named, audit_rows);
    }

    pub(super) fn meter_end(
        &mut self,
        app: AppKey,
        ended: &EndedContainer,
        audit_rows: &mut Vec<AuditRow>,
    ) {
        use EndCause::{AppFinished, Exited, Released, StartTimeout};
        let was_stopped = !matches!(ended.cause, Exited | AppFinished | Released | StartTimeout);
        let lost = ended.lost().filter(|_| was_stopped).unwrap_or(Span::ZERO);
        self.meter_release(app, &ended.resources, lost, audit_rows);
    }

    pub(super) fn meter_hold(
        &mut self,
        app: AppKey,
        size: &Resources,
        audit_rows: &mut Vec<AuditRow>,
    ) {
        self.edit_meter(app, audit_rows, |reading| {
            size.iter().for_each(|(name, amount)| reading.resource(name).held += amount);
        });
    }

    pub(super) fn meter_release(
        &mut self,
        app: AppKey,
        size: &Resources,
        lost: Span,
        audit_rows: &mut Vec<AuditRow>,
    ) {
        self.edit_meter(app, audit_rows, |reading| {
            for (name, amount) in size.iter() {
                let resource = reading.resource(name);
                resource.held -= amount;
                resource.lost += u128::from(amount) * lost.millis() as u128;
            }
        });
    }

    pub(super) fn meter_result(
        &mut self,
        app: AppKey,
        result: AppResult,
        audit_rows: &mut Vec<AuditRow>,
    ) {
        self.edit_meter(app, audit_rows, |Reading { jobs, .. }| match result {
            AppResult::Succeeded => jobs.succeeded += 1,
            AppResult::Failed => jobs.failed += 1,
            AppResult::Cancelled | AppResult::Unrecognized(_) => jobs.cancelled += 1,
        });
    }

    fn edit_meter(
        &mut self,
        app: AppKey,
        audit_rows: &mut Vec<AuditRow>,
        edit: impl FnOnce(&mut Reading),
    ) {
        let account = Account::of(&self.apps[app].spec);
        let new = Meter { account: account.clone(), seq: self.seq, reading: Reading::default() };
        let shared = self.meters.entry(account).or_insert_with(|| new.into());
        let reading = &mut Arc::make_mut(shared).reading;
        reading.run_until(self.now);
        edit(reading);
        audit_rows.push(AuditRow::Meter(shared.clone()));
    }
}
