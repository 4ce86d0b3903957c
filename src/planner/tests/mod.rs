//! The planner against the checker's brute force, on random histories and on chosen cases.

mod agent;
mod dice;
mod histories;
pub mod rig;
mod search;
mod trading;
mod waking;
