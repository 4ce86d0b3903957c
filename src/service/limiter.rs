//! Running costly reads where they cannot hold up heartbeats, a bounded number at a time.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::ServiceError;

pub struct ConcurrencyLimiter {
    running: Arc<Semaphore>,
    admitted: Arc<Semaphore>,
}

impl ConcurrencyLimiter {
    /// At most `running` reads run at once. Once `admitted` are running or waiting, more are turned
    /// away.
    pub fn new(running: usize, admitted: usize) -> Self {
        Self {
            running: Arc::new(Semaphore::new(running)),
            admitted: Arc::new(Semaphore::new(admitted)),
        }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        read: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, ServiceError> {
        let admitted =
            self.admitted.clone().try_acquire_owned().map_err(|_| ServiceError::Overloaded)?;
        let running = self.running.clone().acquire_owned().await;
        let task = tokio::task::spawn_blocking(move || {
            // The task holds the permits, since it goes on even if the caller hangs up.
            let _permits = (admitted, running);
            read()
        });
        task.await.map_err(|_| ServiceError::Fault)
    }
}
