//! Counts an app's units as they end, and gives the app its result when it finishes.

use crate::cluster::log::event::ContainerEnded;
use crate::cluster::log::{AppResult, Ending, FinishCause, KillCause, UnitCounts, UnitOutcome};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{App, AppKey, Container, Fate, Request};

impl Cluster {
    /// Call this before the container's gang learns of its end.
    pub(super) fn tally_end(&mut self, container: &Container, event: &ContainerEnded) {
        let Some(app) = container.app() else { return };
        let is_member = self.is_member(container);
        let is_in_gang = self.gang_of(container).is_some();
        let App { spec, tally, .. } = &mut self.apps[app];
        let outcome = match UnitOutcome::of(event.cause, event.exit_code) {
            UnitOutcome::Unknown if spec.finish_when_done || is_in_gang => UnitOutcome::Failed,
            outcome => outcome,
        };
        if is_member {
            tally.members.count(outcome);
        } else if !event.requeued {
            tally.units.count(outcome);
            tally.cancelled_elastic += u64::from(is_in_gang && outcome == UnitOutcome::Cancelled);
        }
    }

    /// Call this before the app's requests are withdrawn.
    pub(in crate::cluster) fn ending_of(&self, key: AppKey, cause: FinishCause) -> Ending {
        let app = &self.apps[key];
        let units = self.final_counts(app);
        let is_ordinary_end = cause == FinishCause::Done
            || (cause == FinishCause::Deleted && !app.spec.finish_when_done && !self.is_busy(key));
        // An app that ends itself may also release and withdraw what it has no use for.
        let is_incomplete = app.spec.finish_when_done && self.lacks_needed_units(app);
        let result = if is_ordinary_end && units.failed > 0 {
            AppResult::Failed
        } else if is_ordinary_end && app.tally.has_started && !is_incomplete {
            AppResult::Succeeded
        } else {
            AppResult::Cancelled
        };
        Ending { seq: self.seq, result, units }
    }

    fn final_counts(&self, app: &App) -> UnitCounts {
        let members = match app.gang.as_ref().and_then(|gang| gang.fate()) {
            Some(Fate::Requeued) => {
                UnitCounts { cancelled: app.tally.members.total(), ..UnitCounts::default() }
            }
            _ => app.tally.members,
        };
        let mut units = app.tally.units + members;
        units.cancelled += app.containers.len() as u64;
        for request in self.requests_in(app) {
            units.cancelled += request.returned.len() as u64;
            units.never_started += u64::from(request.spec.count.saturating_sub(request.issued));
        }
        units
    }

    /// Whether it waits for a unit, or runs one that it has not released.
    fn is_busy(&self, app: AppKey) -> bool {
        !self.apps[app].pending.is_empty()
            || self.containers_of(app).any(|(_, it)| it.stop_cause() != Some(KillCause::Released))
    }

    /// Whether a unit that is not elastic was cancelled, or withdrawn before it could end.
    fn lacks_needed_units(&self, app: &App) -> bool {
        let is_short = |request: &Request| match request.spec.min_count {
            0 => request.granted() < request.spec.count,
            _ => request.unissued_members > 0,
        };
        let tally = &app.tally;
        tally.units.cancelled + tally.members.cancelled > tally.cancelled_elastic
            || self.requests_in(app).any(is_short)
    }

    fn requests_in(&self, app: &App) -> impl Iterator<Item = &Request> {
        app.requests.values().map(|&request| &self.requests[request])
    }
}
