//! What the service does when its process, disk, clock, database or nodes fail.

mod batches;
mod grace;
mod service;
mod unresponsive;
