//! The steps of a cycle. `planner::cycle` runs them in order.

pub mod allocate;
pub mod claims;
pub mod drain;
pub mod expire;
pub mod finish;
pub mod observe;
pub mod reserve;
pub mod timers;
