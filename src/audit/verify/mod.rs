//! Proving a log sound, whole or for one preemption. Nothing here writes.

mod judge;
mod log;
mod preemption;

pub use self::judge::{Findings, Judge};
pub use self::log::{Verdict, verify_log};
pub use self::preemption::{verify_against, verify_preemption};
