//! Searches of the log and the audit tables.

mod audit;
mod classes;
mod containers;
mod events;
mod past;
mod plans;
mod tenant;

pub use self::audit::PreemptionFilter;
pub use self::classes::AppSpan;
pub use self::events::EventFilter;
pub use self::past::LoggedCycle;
pub use self::plans::StoredPlan;
