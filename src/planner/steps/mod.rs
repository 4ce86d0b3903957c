//! The steps of a cycle, one to a file. `planner::cycle` has their order.

pub mod allocate;
pub mod blocked;
mod drain;
pub mod expire;
pub mod finish;
pub mod grant;
pub mod kill;
pub mod observe;
pub mod reserve;
pub mod review;
pub mod timers;
