//! Every reason in words. Nothing else in the program phrases a decision.

mod alternatives;
pub mod claim;
mod no_node;
mod outlook;
mod phrase;
mod preemption;
pub mod story;
mod wait;

pub(super) use self::alternatives::alternatives;
pub(super) use self::outlook::{Outlook, Outranked, ReservationNote, waiting};
pub(super) use self::phrase::{Ask, Victims};
pub use self::phrase::{WITHHELD, party, some_of};
pub use self::preemption::{ask, at_stake, outcome, owed, preemption};
pub(super) use self::wait::{FloorInTheWay, ShareStatus, Wait};
