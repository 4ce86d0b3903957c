//! The agent, running real processes.

mod checkpoints;
mod descendants;
mod gangs;
mod lifecycle;
mod names;
mod restore;
mod warnings;
