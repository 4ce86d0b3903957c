//! The commands, as a user runs them.

mod client;
mod demo;
mod later_service;
mod serve;
mod simulate;
mod submit;
