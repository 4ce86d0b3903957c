//! Questions about the state, as methods of `Cluster`. None of them changes it.

mod admission;
mod candidates;
mod gangs;
mod locality;
mod lookup;
mod needs;
mod queue_tree;
mod shares;
mod slots;
mod warnings;
mod water_fill;

pub use self::admission::{AppLimitReached, LimitScope};
pub use self::candidates::Candidate;
pub use self::locality::{Reach, WantedLabels};
pub use self::slots::SlotLimitReached;
pub use self::warnings::ActiveWarning;
