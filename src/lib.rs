//! Evenhand is a fair-share scheduler for shared clusters that can account for every preemption.
//!
//! Its interfaces are the REST API and the command line. This library is the program behind them,
//! and [`main`] is its one entry point. `docs/internals/architecture.md` is the map of its modules.

mod agent;
mod api;
mod audit;
mod checker;
mod cli;
mod client;
mod cluster;
mod explain;
#[cfg(feature = "kubernetes")]
mod kubernetes;
mod mirror;
mod planner;
mod server;
mod service;
mod sim;
mod store;
mod support;
mod yarn;

pub use cli::main;

/// What the benchmarks time. It is no interface, and changes freely.
#[doc(hidden)]
pub mod internals {
    pub use crate::cluster::command::{Command, Finished, Orders};
    pub use crate::cluster::snapshot::Piece;
    pub use crate::cluster::{Cluster, IdGenerator, Name, Plan, Span, Time, Transaction};
    pub use crate::planner::{Planner, VictimStrategy};
}
