//! The commands that ask what was decided, and why.

pub mod advice;
mod export;
mod filter;
mod follow;
pub mod preemptions;
pub mod usage;
pub mod verify;
pub mod why;
