//! The commands that submit, list, rank and cancel jobs.

pub mod apps;
pub mod cancel;
mod follow;
mod outcome;
pub mod output;
mod poll;
pub mod priority;
pub mod submit;
pub mod wait;
mod wait_news;
