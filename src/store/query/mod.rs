//! Reading the log and the audit tables.

pub mod audit;
pub mod containers;
pub mod events;
pub mod page;
pub mod past;
pub mod tenant;
