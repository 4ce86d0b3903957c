//! Showing what jobs have written.

mod echo;
pub mod logs;
mod tail;

pub use self::echo::Echo;
