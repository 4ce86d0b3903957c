//! Searches of the log and the audit tables.

mod audit;
mod containers;
mod events;
mod past;
mod tenant;

pub use self::audit::PreemptionFilter;
pub use self::events::EventFilter;
pub use self::past::LoggedCycle;
