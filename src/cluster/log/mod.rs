//! The stored format: every event, and the audit records that follow from events.

pub mod cycle;
pub mod event;
pub mod record;
pub mod spec;
