//! The fast path.

pub mod candidates;
pub mod floor_cache;
pub mod index;
