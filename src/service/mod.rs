//! The running scheduler: one writer, and any number of readers of what it has committed.
//!
//! Callers hold a [`Service`], which reads the published state and queues writes. The [`Writer`]
//! takes them from the queue, commits them to the log, and publishes the new state.

mod clock;
mod error;
mod grace;
mod handle;
mod ids;
mod lanes;
mod liveness;
mod metrics;
mod mode;
mod output_relay;
mod procedure;
mod published;
#[cfg(test)]
mod tests;
mod write;
mod writer;

pub use self::error::ServiceError;
pub use self::handle::{Moment, Service};
pub use self::lanes::{Place, Reader};
pub use self::mode::Mode;
pub use self::procedure::Procedure;
pub use self::published::InstanceRole;
pub use self::write::{MIRROR, SCHEDULER};
pub use self::writer::{LeaderOptions, Writer};
