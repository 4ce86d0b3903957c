//! The limits that all open event streams share.

use std::sync::Arc;

use axum::http::StatusCode;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::error::{ApiError, Reply};

const MAX_STREAMS: usize = 64;

/// Limits how many streams are open, and how many read the database at once.
pub struct StreamLimiter {
    permits: Arc<Semaphore>,
    /// One commit wakes every stream. They read one at a time, which leaves the other database
    /// connections to other calls.
    pub reading: Mutex<()>,
    pub stop: CancellationToken,
}

impl StreamLimiter {
    pub fn until(stop: CancellationToken) -> Arc<Self> {
        Arc::new(Self {
            permits: Arc::new(Semaphore::new(MAX_STREAMS)),
            reading: Mutex::new(()),
            stop,
        })
    }

    pub fn admit(&self) -> Reply<OwnedSemaphorePermit> {
        self.permits.clone().try_acquire_owned().map_err(|_| {
            let why = format!("this instance is at its limit of {MAX_STREAMS} streams");
            ApiError::new(StatusCode::SERVICE_UNAVAILABLE, why)
        })
    }
}
