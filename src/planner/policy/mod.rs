//! The scheduling rules, as questions about a state. Nothing here searches or logs.

pub mod backfill;
pub mod cause;
pub mod cost;
pub mod eligibility;
pub mod equivalence;
pub mod floors;
pub mod ledger;
pub mod order;
pub mod patience;
pub mod preemption;
pub mod priority;
pub mod rate_limit;
pub mod reservation;
pub mod room;
pub mod starvation;
