//! The commands that run the service and its nodes.

pub mod agent;
pub mod copy;
pub mod serve;
pub mod token;
