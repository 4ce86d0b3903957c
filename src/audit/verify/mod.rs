//! Proving a log sound, whole or for one preemption. Nothing here writes.

mod log;
mod log_checker;
mod preemption;

pub use self::log::{Verdict, verify_log};
pub use self::log_checker::{Findings, LogChecker};
pub use self::preemption::{verify_against, verify_preemption};
