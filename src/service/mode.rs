//! What drives a service: a timer, its callers, or another scheduler that it mirrors.

use std::time::Duration;

pub enum Mode {
    /// Runs a cycle this often.
    Cycling(Duration),
    /// Cycles run and time moves only when they are told to.
    Manual,
    /// Runs no cycle and refuses callers' writes. Time stands at the last observation.
    Mirror,
}
