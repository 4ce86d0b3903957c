//! What the writer shows to readers: the last committed state, and whether this instance leads.

use std::sync::Arc;

use crate::cluster::Cluster;
use crate::store::LeaseHandle;

/// What readers see: only ever a state that is in the log.
#[derive(Clone)]
pub struct Published {
    pub cluster: Arc<Cluster>,
    pub leadership: Leadership,
}

#[derive(Clone)]
pub enum Leadership {
    Starting,
    Leader(LeaseHandle),
    /// With the leader's URL, if there is a leader and it advertises one.
    Standby(Option<Arc<str>>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Rebuilding the state.
    Starting,
    Leader,
    /// Serving reads, while it cannot write.
    Standby,
}
