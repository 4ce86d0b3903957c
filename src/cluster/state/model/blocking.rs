//! An event that blocked requests, for as long as any of them stays blocked by it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Blocking {
    /// How many requests it still blocks.
    pub standing: u32,
    pub logged: LoggedAs,
}

/// How a request's block was logged, which decides the audit row that records its end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LoggedAs {
    #[default]
    Single,
    SmallClass,
    /// Its members have no rows.
    LargeClass,
}
