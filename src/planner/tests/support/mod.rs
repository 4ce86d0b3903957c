//! What the planner's tests are built from.

pub mod generator;
pub mod harness;
pub mod history;
pub mod node;
mod plain_cycle;
