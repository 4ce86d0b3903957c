//! Applies the warnings that are no preemption: those of drains, time limits, gangs and cancels.

use crate::cluster::log::event::{DrainWarned, StopWarned};
use crate::cluster::log::{AuditRow, KillCause, Outcome};
use crate::cluster::state::apply::error::{ApplyResult, ensure};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{Fate, Phase};
use crate::cluster::types::Time;

impl Cluster {
    pub(in crate::cluster::state::apply) fn drain_warned(
        &mut self,
        event: &DrainWarned,
    ) -> ApplyResult {
        let stop = (KillCause::Drained, Fate::Undecided);
        self.warn_to_stop(&event.node, &event.container, stop, event.kill_at)
    }

    pub(in crate::cluster::state::apply) fn stop_warned(
        &mut self,
        event: &StopWarned,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        let fate = match event.cause {
            KillCause::AppFinished => return self.warn_of_cancel(event, audit_rows),
            KillCause::TimeLimit => Fate::Failed,
            // A gang that is not stopping already is one that was adopted with members missing.
            KillCause::Gang => Fate::Requeued,
            _ => return ensure(false, "its cause is no time limit, gang or cancel"),
        };
        self.warn_to_stop(&event.node, &event.container, (event.cause, fate), event.kill_at)
    }

    /// This takes the place of any earlier warning, so a victim counts as released by its app.
    fn warn_of_cancel(
        &mut self,
        event: &StopWarned,
        audit_rows: &mut Vec<AuditRow>,
    ) -> ApplyResult {
        let slot = self.require_container(&event.node, &event.container)?;
        match self.container_in(slot).phase {
            Phase::Killing(_) => return ensure(false, "the container is already being killed"),
            Phase::Warned(id) => self.advance_preemption(id, Outcome::Released, None, audit_rows),
            Phase::Running | Phase::Stopping { .. } => {}
        }
        let StopWarned { cause, kill_at, .. } = *event;
        self.set_phase(slot, Phase::Stopping { cause, warned_at: self.now, kill_at });
        Ok(())
    }

    /// `fate` is that of the container's gang, if this is what stops it.
    fn warn_to_stop(
        &mut self,
        node: &str,
        id: &str,
        (cause, fate): (KillCause, Fate),
        kill_at: Time,
    ) -> ApplyResult {
        let slot = self.require_container(node, id)?;
        let container = self.container_in(slot).clone();
        ensure(container.phase == Phase::Running, "the container is already leaving")?;
        self.set_phase(slot, Phase::Stopping { cause, warned_at: self.now, kill_at });
        self.break_gang(&container, fate);
        Ok(())
    }
}
