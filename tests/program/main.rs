//! Tests of the built program from outside, in a folder for each subject. They are one binary, so
//! that it is linked once.
//!
//! They run on SQLite, or on Postgres if `EVENHAND_TEST_POSTGRES` names the folder of its programs.
//! Those that need Postgres or Chromium are ignored unless `--ignored` or `--include-ignored` is
//! given.

mod access;
mod agent;
mod api;
mod audit;
mod cli;
mod console;
mod faults;
#[cfg(feature = "kubernetes")]
mod kubernetes;
mod scheduling;
mod storage;
mod support;
mod yarn;
