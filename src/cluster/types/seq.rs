//! Positions in the log.

/// The position of an event in the log, from 1. It also orders the things that events create.
pub type Seq = u64;
