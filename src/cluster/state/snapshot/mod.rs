//! The state as a sequence of small pieces, which are stored and read back one at a time.
//!
//! A snapshot holds only what cannot be derived. A restore rebuilds the sums and indexes with the
//! functions that `apply` uses. Rows refer to each other by `seq`, since keys do not outlive a
//! process, so equal states have equal snapshots.
//!
//! A new field of the state that cannot be derived goes in `format`, `save` and `restore`, and
//! raises [`FORMAT`].

mod format;
mod restore;
mod save;

pub use self::format::{FORMAT, Piece};
pub use self::restore::Restore;
