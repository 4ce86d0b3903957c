//! What the writer shows to readers: the last committed state, and whether this instance leads.

use std::sync::Arc;

use crate::cluster::Cluster;
use crate::store::LeaseHandle;

/// What readers see. The state is always one that is in the log.
#[derive(Clone)]
pub struct Published {
    pub cluster: Arc<Cluster>,
    pub leadership: Leadership,
}

/// The last result of leader election.
#[derive(Clone)]
pub enum Leadership {
    Starting,
    Leader(LeaseHandle),
    /// It holds the leader's URL, if there is a leader and it advertises one.
    Standby(Option<Arc<str>>),
}

/// What this instance is to its callers. A leader whose lease is in doubt counts as a standby.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InstanceRole {
    /// It is rebuilding the state.
    Starting,
    Leader,
    /// It serves reads, and cannot write.
    Standby,
}
