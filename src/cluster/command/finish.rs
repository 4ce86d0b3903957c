//! Finishes an app: because it is done, at once, or with a grace for its containers.

use super::Finished;
use super::transaction::Transaction;
use crate::cluster::log::event::{AppFinished, Event, StopWarned};
use crate::cluster::log::{AppResult, FinishCause, KillCause, ReservationEnd};
use crate::cluster::state::model::{AppKey, NodeKey, Phase};
use crate::cluster::types::{Name, Refusal, Seq};

impl Transaction<'_> {
    pub(super) fn delete_app(&mut self, app: &str, finished: &Finished) -> Result<(), Refusal> {
        match (self.unfinished_app(app, finished)?, self.app_key(app)) {
            (Some(app), _) => self.finish_app(app, FinishCause::Deleted),
            (None, Some(cancelled)) => self.cut_grace_short(cancelled),
            (None, None) => {}
        }
        Ok(())
    }

    pub(super) fn cancel_app(&mut self, app: &str, finished: &Finished) -> Result<(), Refusal> {
        let Some(app) = self.unfinished_app(app, finished)? else { return Ok(()) };
        self.end_reservation(app, ReservationEnd::Unwanted);
        for (container, node) in self.apps[app].containers.clone() {
            self.stop_for_cancel(app, node, container);
        }
        self.conclude(app, FinishCause::Deleted);
        Ok(())
    }

    pub fn finish_if_done(&mut self, key: AppKey) {
        let app = &self.apps[key];
        if app.spec.finish_when_done && app.pending.is_empty() && app.containers.is_empty() {
            self.finish_app(key, FinishCause::Done);
        }
    }

    pub fn finish_app(&mut self, app: AppKey, cause: FinishCause) {
        self.end_reservation(app, ReservationEnd::Unwanted);
        for (container, node) in self.apps[app].containers.clone() {
            self.order_kill(node, container, KillCause::AppFinished);
        }
        self.conclude(app, cause);
    }

    /// A container that was already warned keeps its deadline, but can no longer be spared. One that
    /// no heartbeat has listed has nothing to clean up.
    fn stop_for_cancel(&mut self, app: AppKey, node: NodeKey, seq: Seq) {
        let container = self.container_at(node, seq);
        let cause = KillCause::AppFinished;
        let kill_at = match container.phase {
            Phase::Running if container.reported => self.now + self.leaf(app).settings.grace,
            Phase::Warned(preemption) => self.preemptions[&preemption].kill_at,
            Phase::Stopping { kill_at, .. } => kill_at,
            Phase::Running | Phase::Killing(_) => return self.order_kill(node, seq, cause),
        };
        self.record(Event::StopWarned(StopWarned {
            container: container.id.clone(),
            node: self.nodes[node].id.clone(),
            app: self.apps[app].id.clone(),
            cause,
            kill_at,
        }));
    }

    fn cut_grace_short(&mut self, app: AppKey) {
        for (container, node) in self.apps[app].containers.clone() {
            if matches!(self.container_at(node, container).phase, Phase::Stopping { .. }) {
                self.order_kill(node, container, KillCause::AppFinished);
            }
        }
    }

    fn conclude(&mut self, app: AppKey, cause: FinishCause) {
        let id = self.apps[app].id.clone();
        let freed = self.counts_filled_by(app);
        let result = self.record_finish(app, cause, None);
        self.admit_apps_within(&freed);
        self.settle_dependents(id, result);
    }

    pub(super) fn record_finish(
        &mut self,
        app: AppKey,
        cause: FinishCause,
        dependency: Option<Name>,
    ) -> AppResult {
        let result = self.ending_of(app, cause).result;
        let app = self.apps[app].id.clone();
        self.record(Event::AppFinished(AppFinished { app, cause, dependency }));
        result
    }
}
