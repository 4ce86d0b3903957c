//! Answers to "why": why a request waits, why this victim, and what a change would do.

mod alternatives;
mod comparison;
mod dry_run;
mod held_room;
mod line;
mod no_domain;
mod no_node;
mod obstacle;
mod remedy;
pub mod sentence;
mod waiting;
mod whole_gangs;
mod withheld;

pub use self::alternatives::alternatives;
pub use self::comparison::Alternatives;
pub use self::dry_run::{DryRunInput, QueueChange, SupposedRequest, what_if};
pub use self::waiting::{Explanation, explain};
pub use self::withheld::shown_part;
