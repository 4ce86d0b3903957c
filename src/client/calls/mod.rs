//! One method of the client for each call, grouped as the server's routes are.

mod audit;
mod cluster;
mod output;
mod scheduling;
mod workload;

pub use self::scheduling::WhatIf;
