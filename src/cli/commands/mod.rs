//! One module for each command, grouped by subject.

pub mod admin;
pub mod audit;
pub mod cluster;
pub mod demo;
pub mod jobs;
#[cfg(feature = "kubernetes")]
pub mod kube;
pub mod simulate;
pub mod yarn;
