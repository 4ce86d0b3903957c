//! Every reason in words. Nothing else in the program phrases a decision.

mod alternatives;
mod no_node;
mod outlook;
mod phrase;
mod preemption;
pub mod story;
mod wait;

pub(super) use self::alternatives::alternatives;
pub(super) use self::outlook::{Outlook, Outranked, ReservationNote, waiting};
pub(super) use self::phrase::{Ask, Victims};
pub use self::phrase::{WITHHELD, party};
pub use self::preemption::{at_stake, outcome, preemption};
pub(super) use self::wait::{FloorInTheWay, ShareStatus, Wait};
