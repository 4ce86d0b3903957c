//! One module for each page of the console.

pub mod app;
pub mod claim;
pub mod downloads;
pub mod jobs;
pub mod mirror;
pub mod node;
pub mod nodes;
pub mod overview;
pub mod preemption;
pub mod queue;
pub mod search;
pub mod session;
pub mod trail;
pub mod usage;
