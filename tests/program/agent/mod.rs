//! The agent, running real processes.

mod checkpoints;
mod descendants;
mod gangs;
mod gpus;
mod lifecycle;
mod memory;
mod names;
mod restore;
mod warnings;
