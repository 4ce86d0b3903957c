//! What the planner's tests are built from.

pub mod generator;
pub mod harness;
pub mod history;
mod ledger;
pub mod node;
mod plain_cycle;
pub mod promises;
