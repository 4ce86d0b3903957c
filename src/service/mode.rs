//! What drives a service: a timer, its callers, or another scheduler that it mirrors.

use std::time::Duration;

pub enum Mode {
    /// A cycle runs this often.
    Cycling(Duration),
    /// Cycles run and time moves only when they are told to.
    Manual,
    /// No cycle runs, and callers' writes are refused. Time stands at the last observation.
    Mirror,
}
