//! The node protocol. A node lists all that runs on it, and is answered with all that it must do.
//!
//! `protocol` has the wire types. `diff` compares a heartbeat with the state, `record` logs the
//! difference, with `adoption` for containers that are not known, and `orders` builds the answer.

mod address;
mod adoption;
mod amounts;
mod diff;
mod names;
mod orders;
mod protocol;
mod record;

pub use self::address::check_address;
pub use self::protocol::{Exit, Heartbeat, Orders, Rendezvous, Reported, StartOrder, WarnOrder};
