//! Asking what was decided, and why.

pub mod advice;
pub mod follow;
pub mod preemptions;
pub mod verify;
pub mod why;
