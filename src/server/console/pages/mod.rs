//! One module for each page of the console.

pub mod app;
pub mod claim;
pub mod mirror;
pub mod overview;
pub mod preemption;
pub mod queue;
pub mod session;
pub mod trail;
