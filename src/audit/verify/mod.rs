//! Proving a log sound, whole or for one preemption. Nothing here writes.

mod chain;
mod log;
mod log_checker;
mod preemption;

pub use self::chain::{ChainVerifier, Verdict};
pub use self::log::verify_log;
pub use self::log_checker::{Choices, Depth, Findings, LogChecker};
pub use self::preemption::{verify_against, verify_preemption};
