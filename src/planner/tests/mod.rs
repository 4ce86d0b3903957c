//! The planner against the checker's brute force, on random histories and on chosen cases.

mod histories;
mod search;
mod slots;
pub mod support;
mod trading;
mod waking;
