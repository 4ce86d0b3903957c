//! Reports on the audit trail: summaries, exports, usage and the history of an app. Each keeps to
//! its reader's scope. Nothing here knows of HTTP.

mod advice;
mod export;
mod histogram;
mod history;
mod pager;
mod resolve;
mod summary;
mod usage;
mod usage_csv;

pub use self::advice::advice;
pub use self::export::{Export, csv, or_blank};
pub use self::history::{HistoryItem, history};
pub use self::pager::{PreemptionPager, page};
pub use self::resolve::ResolvedPreemption;
pub use self::summary::{GroupBy, Report, Summary, summarize};
pub use self::usage::{Bill, usage};
pub use self::usage_csv::usage_csv;
