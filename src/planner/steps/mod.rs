//! The steps of a cycle, one to a file. `planner::cycle` has their order.

pub mod allocate;
pub mod blocked;
pub mod expire;
pub mod finish;
pub mod grant;
pub mod kill;
pub mod observe;
pub mod reserve;
pub mod review;
mod stop;
pub mod timers;
