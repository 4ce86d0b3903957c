//! Routes for what tenants run: apps, their requests and their containers.

pub mod apps;
pub mod containers;
pub mod requests;
pub mod resource_requests;
