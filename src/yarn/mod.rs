//! Everything that knows of Hadoop YARN.

pub mod convert;
mod locality;
pub mod mirror;
mod resource_name;
pub mod rows;
mod wire;
