//! The audit trail as people want it: summed up, exported, or told app by app. Each reading keeps
//! to a scope. Nothing here knows of HTTP.

mod cases;
mod export;
mod history;
mod spread;
mod summary;
mod trail;

pub use self::cases::{Case, summarize};
pub use self::export::{Export, csv, or_blank};
pub use self::history::{Episode, history};
pub use self::summary::{GroupBy, Report, Summary};
pub use self::trail::{Trail, page};
