//! The agent, running real processes.

mod descendants;
mod lifecycle;
mod names;
mod restore;
mod warnings;
