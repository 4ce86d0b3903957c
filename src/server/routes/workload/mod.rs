//! Routes for what tenants run: apps, their requests and their containers.

pub mod app_list;
pub mod apps;
pub mod caller;
pub mod containers;
pub mod names;
pub mod output;
pub mod registration;
pub mod requests;
pub mod resource_requests;
