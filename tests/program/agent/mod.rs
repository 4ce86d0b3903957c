//! The agent, running real processes.

mod accounts;
mod checkpoints;
mod descendants;
mod gangs;
mod gpus;
mod lifecycle;
mod memory;
mod names;
mod output;
mod output_protocol;
mod restore;
mod retention;
mod warnings;
