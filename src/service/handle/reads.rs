//! Reading the present state.

use std::sync::Arc;

use super::Service;
use crate::cluster::{AppSpec, Cluster, Name, Seq, Span, Time};
use crate::service::error::ServiceError;
use crate::service::published::{InstanceRole, Leadership, Published};

impl Service {
    pub fn cluster(&self) -> Result<Arc<Cluster>, ServiceError> {
        match &*self.published.borrow() {
            Published { leadership: Leadership::Starting, .. } => Err(ServiceError::NotReady),
            Published { cluster, .. } => Ok(cluster.clone()),
        }
    }

    /// Waits for an event after `seq` to be published, and returns the latest `seq`. Returns `None`
    /// if there is no such event and none can come before the time `end`.
    pub async fn wait_for_event_after(&self, seq: Seq, end: Option<Time>) -> Option<Seq> {
        let is_due = |Published { cluster, .. }: &Published| {
            cluster.seq > seq || end.is_some_and(|end| cluster.now >= end)
        };
        let last = self.published.subscribe().wait_for(is_due).await.ok()?.cluster.seq;
        (last > seq).then_some(last)
    }

    pub fn now(&self, cluster: &Cluster) -> Time {
        self.clock.now(cluster)
    }

    /// The event that registered an app, and its spec, whether or not it has left memory.
    pub async fn registration(&self, id: &Name) -> Result<Option<(Seq, AppSpec)>, ServiceError> {
        let cluster = self.cluster()?;
        Ok(match cluster.app_key(id).map(|key| &cluster.apps[key]) {
            Some(app) => Some((app.seq, app.spec.clone())),
            None => self.store.finished_app(id).await?.map(|app| (app.seq, app.spec)),
        })
    }

    pub fn is_manual(&self) -> bool {
        self.clock.is_manual()
    }

    /// How long ago a node was last heard. Only the leader knows.
    pub fn silent_for(&self, node: &Name, now: Time) -> Option<Span> {
        self.liveness.silent_for(node, now).filter(|_| self.role() == InstanceRole::Leader)
    }
}
