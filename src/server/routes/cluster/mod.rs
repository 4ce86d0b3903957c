//! Routes for what an operator sets up: the configuration, queues, nodes and cordons.

pub mod config;
pub mod cordons;
pub mod nodes;
pub mod queues;
