//! The state in memory.
//!
//! | Module | Holds |
//! |---|---|
//! | `collections` | The slab and the maps that make a clone cheap |
//! | `model` | Nodes, queues, apps, requests, containers, claims and shares |
//! | `indexes`, `cluster` | [`Cluster`], which holds all of those |
//! | `query` | The methods that read it |
//! | `apply` | The methods that change it, one for each event |
//! | `snapshot` | Saving and restoring it |
//! | `recount` | A check of the sums and indexes, for tests |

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
pub(super) use self::indexes::AppCount;
pub use self::query::{
    ActiveWarning, AppLimitReached, LimitScope, Reach, SlotLimitReached, WantedLabels,
};
