//! The commands, as a user runs them.

mod client;
mod demo;
mod serve;
mod simulate;
mod submit;
