//! Submitting, listing and cancelling jobs.

pub mod apps;
pub mod cancel;
pub mod submit;
mod wait;
