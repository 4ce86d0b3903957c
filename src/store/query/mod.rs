//! Searches of the log and the audit tables.

mod apps;
mod audit;
mod classes;
mod containers;
mod events;
mod id_parts;
mod meters;
mod past;
mod plans;
mod tenant;

pub use self::apps::{AppFilter, PastApp};
pub use self::audit::PreemptionFilter;
pub use self::classes::AppSpan;
pub use self::events::EventFilter;
pub use self::id_parts::ROWS_SEARCHED;
pub use self::meters::{MeteredDay, UsageFilter};
pub use self::past::LoggedCycle;
pub use self::plans::StoredPlan;
