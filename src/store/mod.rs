//! The event log in SQLite or Postgres, and the audit tables and snapshots that are derived from it.
//!
//! Imports go one way. `database` runs statements; `log`, `tables` and `snapshots` say what is
//! stored; `backfill` and `lease` write it, and `query` reads it; `copy` and `compare` serve whole
//! commands. `sessions` stands apart from the log.

mod backfill;
mod compare;
mod copy;
mod database;
mod error;
mod lease;
mod log;
mod page;
mod query;
mod sessions;
mod snapshots;
mod tables;

pub use self::compare::ExpectedRows;
pub use self::database::Store;
pub use self::error::StoreError;
pub use self::lease::{Acquisition, Lease, LeaseHandle, LeaseStatus};
pub use self::log::{Head, LogEntry, Replay};
pub use self::page::{Page, Window, take_within};
pub use self::query::{
    AppFilter, AppSpan, EventFilter, LoggedCycle, MeteredDay, PastApp, PreemptionFilter,
    ROWS_SEARCHED, StoredPlan, UsageFilter,
};
