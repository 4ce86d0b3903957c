//! Questions about the state, as methods of `Cluster`. None of them changes it.

mod admission;
mod candidates;
mod locality;
mod lookup;
mod queue_tree;
mod shares;
mod warnings;
mod water_fill;

pub use self::admission::{AppLimitReached, LimitScope};
pub use self::candidates::Candidate;
pub use self::locality::NodeConstraints;
pub use self::warnings::ActiveWarning;
