//! The state in memory, and `apply`, which is the only thing that changes it.

pub mod admission;
pub mod apply;
pub mod history;
pub mod locality;
pub mod model;
#[cfg(test)]
pub mod recount;
pub mod shares;
pub mod slab;
pub mod snapshot;
