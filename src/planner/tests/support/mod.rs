//! What the planner's tests are built from.

pub mod generator;
pub mod harness;
pub mod node;
