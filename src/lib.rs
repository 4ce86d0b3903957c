//! Evenhand is a fair-share scheduler for shared clusters that can account for every preemption.
//!
//! Its interfaces are the REST API and the command line. This library is the program behind them,
//! and exports nothing but [`main`]. `docs/architecture.md` is the map of its modules.

mod agent;
mod api;
mod audit;
mod checker;
mod cli;
mod client;
mod cluster;
mod explain;
mod planner;
mod server;
mod service;
mod sim;
mod store;
mod support;
mod yarn;

pub use cli::main;
