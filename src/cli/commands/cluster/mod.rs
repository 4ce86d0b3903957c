//! The commands that show and change queues and nodes.

pub mod config;
pub mod cordon;
pub mod nodes;
pub mod plan;
pub mod queues;
