//! Plumbing that several layers need, and that knows nothing of scheduling.

pub mod input;
pub mod terminal;
