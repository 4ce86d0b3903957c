//! The calls of a mirror, which shows what another scheduler does and decides nothing itself.

use super::Service;
use crate::api::MirrorStatus;
use crate::cluster::Name;
use crate::service::write::{MIRROR, WriteOp};
use crate::service::{Procedure, ServiceError};
use crate::store::StoreError;

impl Service {
    pub fn is_mirror(&self) -> bool {
        self.mirror.is_some()
    }

    pub(super) fn check_takes_writes(&self) -> Result<(), ServiceError> {
        if self.is_mirror() { Err(ServiceError::Mirror) } else { Ok(()) }
    }

    /// Returns `None` unless this is a mirror.
    pub fn mirror_status(&self) -> Option<MirrorStatus> {
        let status = self.mirror.as_ref()?.borrow().clone();
        let cluster = self.published.borrow().cluster.clone();
        let as_of = self.now(&cluster);
        let stale = status.source.is_none() || status.error.is_some();
        let age_seconds = (self.clock.real_time(&cluster) - as_of).as_seconds();
        Some(MirrorStatus { as_of, age_seconds, stale, ..status })
    }

    /// Logs a change that is no observation, and so leaves the time where it stands.
    pub async fn adjust_mirror(&self, change: Procedure) -> Result<(), ServiceError> {
        self.enqueue(&Name::known(MIRROR), WriteOp::Procedure(change)).await.map(drop)
    }

    /// Logs what has just been seen at `source`, and brings the time up to the present.
    pub async fn observe(&self, source: String, seen: Procedure) -> Result<(), ServiceError> {
        let now = self.clock.real_time(&*self.cluster()?);
        let cluster =
            self.enqueue(&Name::known(MIRROR), WriteOp::Observation(seen, now)).await?.cluster;
        self.clock.observed(now);
        self.liveness.restart(&cluster, now);
        self.edit_status(|status| (status.source, status.error) = (Some(source), None));
        Ok(())
    }

    pub fn set_warnings(&self, gaps: Vec<String>) {
        self.edit_status(|status| status.gaps = gaps);
    }

    pub fn note_outage(&self, why: String) {
        self.edit_status(|status| status.error = Some(why));
    }

    fn edit_status(&self, edit: impl FnOnce(&mut MirrorStatus)) {
        if let Some(status) = &self.mirror {
            status.send_modify(edit);
        }
    }

    /// Refuses a database of the other kind. A scheduler would place and kill in a mirror's log,
    /// and a mirror would end a scheduler's apps.
    pub(in crate::service) async fn check_log_is_own(&self) -> Result<(), StoreError> {
        let first = self.store.range(1, 1).await?.pop();
        let why = match first.map(|entry| entry.actor == MIRROR) {
            Some(true) if !self.is_mirror() => "a mirror, and a scheduler",
            Some(false) if self.is_mirror() => "a scheduler, and a mirror",
            _ => return Ok(()),
        };
        Err(StoreError::Unusable(format!(
            "this database holds the log of {why} needs its own; give another --database"
        )))
    }
}
