//! Waiting for something that another process does.

use std::time::{Duration, Instant};

/// Only a test that is about to fail waits this long.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

/// Polls until there is an answer, or fails the test.
#[track_caller]
pub fn eventually<T>(what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = poll() {
            return found;
        }
        assert!(began.elapsed() < WAIT_TIMEOUT, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
