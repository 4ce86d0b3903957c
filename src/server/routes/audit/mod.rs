//! Routes that read the log: what was decided, and why.

pub mod advice;
pub mod events;
pub mod history_queries;
mod own_events;
pub mod preemptions;
pub mod reports;
pub mod usage;
