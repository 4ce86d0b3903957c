//! Finding room for one pending unit: free on some node, or made by victims.

pub mod allocated;
pub mod allocator;
pub mod node_fit;
pub mod victims;
