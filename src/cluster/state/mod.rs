//! The state in memory, and `apply`, which is the only thing that changes it.

mod apply;
mod cluster;
mod collections;
mod indexes;
pub mod model;
mod query;
#[cfg(test)]
mod recount;
pub mod snapshot;

pub use self::cluster::Cluster;
pub use self::query::{ActiveWarning, AppLimitReached, Demands, Limited};
