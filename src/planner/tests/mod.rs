//! The planner against the checker's brute force, on random histories and on chosen cases.

mod backfill;
mod backlog;
mod budget;
mod classes;
mod gang_search;
mod gangs;
mod histories;
mod search;
mod search_steps;
mod slots;
pub mod support;
mod trading;
mod waking;
