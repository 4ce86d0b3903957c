//! Asking whether this instance leads.

use super::Service;
use crate::service::error::ServiceError;
use crate::service::published::{InstanceRole, Leadership, Published};
use crate::store::LeaseStatus;

impl Service {
    pub fn role(&self) -> InstanceRole {
        match &self.published.borrow().leadership {
            Leadership::Starting => InstanceRole::Starting,
            Leadership::Leader(handle) if handle.lease_status() != LeaseStatus::Doubtful => {
                InstanceRole::Leader
            }
            Leadership::Leader(_) | Leadership::Standby(_) => InstanceRole::Standby,
        }
    }

    /// How sure this instance is that it leads, or why it does not.
    pub(in crate::service) fn lease_status(&self) -> Result<LeaseStatus, ServiceError> {
        match &self.published.borrow().leadership {
            Leadership::Starting => Err(ServiceError::NotReady),
            Leadership::Leader(handle) => Ok(handle.lease_status()),
            Leadership::Standby(Some(leader)) => Err(ServiceError::Elsewhere(leader.clone())),
            Leadership::Standby(None) => Err(ServiceError::Leaderless),
        }
    }

    /// A write that reads first must call this, since a standby may be behind and must not answer
    /// "not found".
    pub fn check_is_leader(&self) -> Result<(), ServiceError> {
        self.check_takes_writes()?;
        self.lease_status().map(drop)
    }

    pub async fn ready(&self) {
        let started = |it: &Published| !matches!(it.leadership, Leadership::Starting);
        _ = self.published.subscribe().wait_for(started).await;
    }
}
