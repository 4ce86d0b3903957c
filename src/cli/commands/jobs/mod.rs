//! The commands that submit, list, rank and cancel jobs.

pub mod apps;
pub mod cancel;
mod outcome;
pub mod output;
pub mod priority;
pub mod submit;
mod wait;
mod wait_news;
