//! The scheduling rules, as questions about a state. Nothing here searches or logs.

pub mod cause;
pub mod equivalence;
pub mod floors;
pub mod order;
pub mod patience;
pub mod starvation;
