//! Finding room for one pending unit or gang: free on some node, or made by victims.

pub mod allocated;
pub mod allocator;
pub mod backfill;
mod changed_nodes;
pub mod dominance;
mod gates;
pub mod node_fit;
pub mod probe;
pub mod ruling;
mod scope;
pub mod victims;
