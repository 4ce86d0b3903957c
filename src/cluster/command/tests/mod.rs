//! Commands on a cluster with no planner, where a test needs many of them.

mod admission;
mod needs;
mod quota;
mod support;
