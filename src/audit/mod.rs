//! Reading the log as an auditor does: verifying it, summing it up and charting it.

pub mod claim;
pub mod evidence;
pub mod gang_counts;
pub mod occupancy;
pub mod report;
pub mod series;
#[cfg(test)]
mod tests;
pub mod verify;
