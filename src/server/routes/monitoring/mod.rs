//! Routes for probes and dashboards, which report on the service itself.

pub mod health;
pub mod metrics;
pub mod mirror;
