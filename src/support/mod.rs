//! Plumbing that several layers need, and that knows nothing of scheduling.

pub mod chart;
pub mod clock;
pub mod input;
pub mod net;
pub mod quantity;
pub mod terminal;

/// The style sheet of the console, and of the simulator's report.
pub const STYLE: &str = include_str!("style.css");
