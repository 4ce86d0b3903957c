//! The limits that all open event streams share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::error::{ApiError, Reply};
use crate::api::ProblemCode;
use crate::cluster::Name;
use crate::server::auth::{Caller, Role};

/// Auditors and admins have this many between them, and clients as many again.
const MAX_STREAMS: usize = 64;
const MAX_STREAMS_OF_A_CLIENT: usize = 8;

/// Limits how many streams are open, and how many read the database at once.
pub struct StreamLimiter {
    of_operators: Arc<Semaphore>,
    of_clients: Arc<Semaphore>,
    by_client: Mutex<BTreeMap<Name, Arc<Semaphore>>>,
    /// One commit wakes every stream. They read one at a time, which leaves the other database
    /// connections to other calls.
    pub reading: tokio::sync::Mutex<()>,
    pub stop: CancellationToken,
}

pub type StreamPermit = Vec<OwnedSemaphorePermit>;

impl StreamLimiter {
    pub fn until(stop: CancellationToken) -> Arc<Self> {
        Arc::new(Self {
            of_operators: Semaphore::new(MAX_STREAMS).into(),
            of_clients: Semaphore::new(MAX_STREAMS).into(),
            by_client: Mutex::default(),
            reading: tokio::sync::Mutex::default(),
            stop,
        })
    }

    pub fn admit(&self, caller: &Caller) -> Reply<StreamPermit> {
        if caller.role != Role::Client {
            return Ok(vec![take(&self.of_operators, "this instance", MAX_STREAMS)?]);
        }
        let mut by_client = self.by_client.lock().expect("no holder of this lock panics");
        let own = by_client.entry(caller.actor.clone());
        let own = own.or_insert_with(|| Semaphore::new(MAX_STREAMS_OF_A_CLIENT).into());
        Ok(vec![
            take(own, "this token", MAX_STREAMS_OF_A_CLIENT)?,
            take(&self.of_clients, "this instance", MAX_STREAMS)?,
        ])
    }
}

fn take(permits: &Arc<Semaphore>, whose: &str, limit: usize) -> Reply<OwnedSemaphorePermit> {
    permits.clone().try_acquire_owned().map_err(|_| {
        ApiError::new(
            ProblemCode::Overloaded,
            format!("{whose} is at its limit of {limit} streams"),
        )
    })
}
