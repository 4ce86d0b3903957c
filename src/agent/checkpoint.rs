//! Learning when a job last saved its work, and passing that on at most once a minute.

use std::fs::Metadata;
use std::io;

use serde::{Deserialize, Serialize};

use crate::cluster::{Span, Time};

/// Each new time is an event in the log, and a job may touch its file at every step.
const REPORT_INTERVAL: Span = Span::minutes(1);

/// The checkpoint that heartbeats report.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub saved_at: Time,
    first_reported_at: Time,
}

impl Checkpoint {
    /// The one to report in place of `last`, if the file has been touched since and it is time.
    pub fn after(last: Option<Self>, touched_at: Option<Time>, now: Time) -> Option<Self> {
        let saved_at = touched_at?;
        // A range, so that a clock that is set back holds nothing up.
        let is_recent = |at| (at..at + REPORT_INTERVAL).contains(&now);
        let stands = |last: Self| last.saved_at == saved_at || is_recent(last.first_reported_at);
        (!last.is_some_and(stands)).then_some(Self { saved_at, first_reported_at: now })
    }
}

pub fn modified_at(file: io::Result<Metadata>) -> Option<Time> {
    let time = jiff::Timestamp::try_from(file.ok()?.modified().ok()?).ok()?;
    Some(Time::from_millis(time.as_millisecond()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_checkpoint_is_reported_once_a_minute_has_passed() {
        let at = |seconds: i64| Time::from_millis(seconds * 1_000);
        let mut last = None;
        for (now, touched, reported) in [
            (100, None, None),
            (101, Some(100), Some(100)),
            (130, Some(129), Some(100)),
            (160, Some(150), Some(100)),
            (161, Some(150), Some(150)),
            (300, Some(150), Some(150)),
            (301, Some(301), Some(301)),
            (400, None, Some(301)),
            (20, Some(19), Some(19)),
        ] {
            last = Checkpoint::after(last, touched.map(at), at(now)).or(last);
            assert_eq!(last.map(|it| it.saved_at), reported.map(at), "at {now}");
        }
    }
}
