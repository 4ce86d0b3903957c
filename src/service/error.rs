//! The ways in which a call to the service can fail.

use std::sync::Arc;

use crate::cluster::Refusal;
use crate::store::StoreError;

/// Why a call got no answer.
#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the service is overloaded; nothing was changed")]
    Overloaded,
    #[error("the service is overloaded: this caller has its limit of {0} such reads under way")]
    TooManyReads(usize),
    #[error("the service is not ready; nothing was changed")]
    NotReady,
    #[error("this instance is a standby; the leader is at {0}")]
    Elsewhere(Arc<str>),
    #[error(
        "this instance cannot write now, and knows of no leader's address; nothing was changed"
    )]
    Leaderless,
    #[error("this is a read-only mirror of another scheduler's cluster; nothing was changed")]
    Mirror,
    #[error(
        "the log could not be written, so the change may or may not have been made; it is safe to repeat the call"
    )]
    Uncommitted,
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("a fault in the service stopped this call; nothing was changed")]
    Fault,
}
