//! The output of jobs: where it is kept, how it reaches a reader, and when it is removed.

mod delivery;
pub mod pattern;
mod retention;

pub use self::delivery::deliver;
pub use self::retention::Retention;
