//! Looking at queues and nodes, and changing them.

pub mod config;
pub mod cordon;
pub mod nodes;
pub mod plan;
pub mod queues;
