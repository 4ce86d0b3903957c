//! Simulated time, and the ways in which a trace or a flag may write a time.

use crate::cluster::{Span, Time};
use crate::support::input::date::parse_date;

/// The time at which a simulation starts.
pub const START: Time = Time::from_millis(0);

/// Returns the least multiple of `step` that is at least `span`.
pub fn round_up(span: Span, step: Span) -> Span {
    Span::from_millis((span.millis() + step.millis() - 1) / step.millis() * step.millis())
}

/// This admits Unix time in seconds, and refuses Unix time in milliseconds.
const LAST_SECOND: f64 = 1e10;

/// A time in a trace or a flag, written as a date or as an offset from some start.
#[derive(Clone, Copy)]
pub enum TraceTime {
    Date(Time),
    After(Span),
}

impl TraceTime {
    pub fn counted_from(self, start: Time) -> Time {
        match self {
            Self::Date(time) => time,
            Self::After(span) => start + span,
        }
    }
}

impl std::str::FromStr for TraceTime {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.parse::<f64>().is_ok() {
            return parse_seconds(text).map(|time| Self::After(time - START));
        }
        // A time of day would pass for a duration.
        let span = text.parse().ok().filter(|_| !text.contains(':'));
        span.map(Self::After).map_or_else(|| parse_date(text).map(Self::Date), Ok)
    }
}

/// Reads a time that is written as a number of seconds after [`START`].
pub fn parse_seconds(text: &str) -> Result<Time, String> {
    seconds_up_to(text, LAST_SECOND).map(|span| START + span)
}

pub fn seconds_up_to(text: &str, most: f64) -> Result<Span, String> {
    match text.parse::<f64>() {
        Ok(seconds) if (0.0..=most).contains(&seconds) => {
            Ok(Span::from_millis((seconds * 1_000.0).round() as i64))
        }
        _ => Err(format!("is not a number of seconds from 0 to {most}, written as in 2951.5")),
    }
}
