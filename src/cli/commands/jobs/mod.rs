//! The commands that submit, list and cancel jobs.

pub mod apps;
pub mod cancel;
pub mod submit;
mod wait;
