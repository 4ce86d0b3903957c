//! Instants and durations, in whole milliseconds.

use std::fmt;
use std::ops::{Add, Mul, Sub};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

use super::limits;
use super::name::{excerpt, parse_text};

const SECOND: i64 = 1_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
const UNITS: [(i64, &str); 5] = [(DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s"), (1, "ms")];

/// An RFC 3339 time. Any offset is accepted, and replies are in UTC.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, ToSchema)]
#[schema(value_type = String, format = DateTime, example = "2026-01-05T10:00:00.000Z")]
pub struct Time(i64);

impl Time {
    /// The year 9000, which leaves room to write any later deadline in RFC 3339.
    pub const LAST: Self = Self(221_845_392_000_000);

    pub const fn from_millis(since_epoch: i64) -> Self {
        Self(since_epoch)
    }

    pub const fn millis(self) -> i64 {
        self.0
    }

    /// The start of its day, in UTC.
    pub const fn midnight(self) -> Self {
        Self(self.0 - self.0.rem_euclid(DAY))
    }

    /// Its day in UTC, as in `2026-01-05`.
    pub fn date(self) -> String {
        self.to_string().split('T').next().unwrap_or_default().into()
    }
}

impl Add<Span> for Time {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0 + span.millis)
    }
}

impl Sub<Span> for Time {
    type Output = Self;

    fn sub(self, span: Span) -> Self {
        Self(self.0 - span.millis)
    }
}

impl Sub for Time {
    type Output = Span;

    /// The result is zero if `earlier` is in fact later.
    fn sub(self, earlier: Self) -> Span {
        Span::from_millis((self.0 - earlier.0).max(0))
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let time = text.parse::<jiff::Timestamp>().map_err(|_| {
            format!("{} is not an RFC 3339 time such as 2026-01-05T10:00:00Z", excerpt(text))
        })?;
        // Times before year 1 are clamped, since they cannot be written back as RFC 3339.
        Ok(Self(time.as_millisecond().max(-62_135_596_800_000)))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match jiff::Timestamp::from_millisecond(self.0) {
            Ok(time) => write!(f, "{time:.3}"),
            Err(_) => write!(f, "{} ms after 1970", self.0),
        }
    }
}

#[derive(Clone, Copy, Eq)]
pub struct Span {
    millis: i64,
    /// The unit it was written in, so that `60s` does not read back as `1m`.
    unit: i64,
}

impl Default for Span {
    fn default() -> Self {
        Self::ZERO
    }
}

impl Span {
    pub const ZERO: Self = Self::seconds(0);
    pub const DAY: Self = Self::days(1);

    pub const fn from_millis(millis: i64) -> Self {
        Self { millis, unit: SECOND }
    }

    pub const fn seconds(count: i64) -> Self {
        Self::from_millis(count * SECOND)
    }

    pub const fn minutes(count: i64) -> Self {
        Self { millis: count * MINUTE, unit: MINUTE }
    }

    pub const fn days(count: i64) -> Self {
        Self { millis: count * DAY, unit: DAY }
    }

    pub const fn millis(self) -> i64 {
        self.millis
    }

    pub fn as_seconds(self) -> f64 {
        self.millis as f64 / SECOND as f64
    }
}

impl Mul<i64> for Span {
    type Output = Self;

    fn mul(self, times: i64) -> Self {
        Self { millis: self.millis * times, ..self }
    }
}

impl ToSchema for Span {}

impl utoipa::PartialSchema for Span {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        utoipa::openapi::ObjectBuilder::new()
            .schema_type(utoipa::openapi::Type::String)
            .description(Some("A duration such as `500ms`, `30s`, `5m`, `1h30m` or `2d`."))
            .examples(["30s"])
            .into()
    }
}

impl PartialEq for Span {
    fn eq(&self, other: &Self) -> bool {
        self.millis == other.millis
    }
}

impl Ord for Span {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.millis.cmp(&other.millis)
    }
}

impl PartialOrd for Span {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl From<Span> for std::time::Duration {
    fn from(span: Span) -> Self {
        Self::from_millis(span.millis.unsigned_abs())
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let refuse = |why: &str| format!("{} {why}", excerpt(text));
        let unreadable = |_| refuse("is not a duration such as 500ms, 30s, 5m, 1h or 2d");
        let span: jiff::Span = text.trim().parse().map_err(unreadable)?;
        let days_are_24_hours = jiff::SpanRelativeTo::days_are_24_hours();
        let nanos = span.to_duration(days_are_24_hours).map_err(unreadable)?.as_nanos();
        if nanos < 0 {
            return Err(refuse("is negative"));
        }
        if nanos % 1_000_000 != 0 {
            return Err(refuse("is not a whole number of milliseconds"));
        }
        if nanos / 1_000_000 > i128::from(limits::DURATION_DAYS * DAY) {
            return Err(refuse(&format!("is over the limit of {} days", limits::DURATION_DAYS)));
        }
        let suffix = text.trim().rsplit(|c: char| !c.is_alphabetic()).next();
        let unit = UNITS.iter().find(|(_, name)| Some(*name) == suffix);
        Ok(Self { millis: (nanos / 1_000_000) as i64, unit: unit.map_or(DAY, |(unit, _)| *unit) })
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let exact = |(unit, _): &(i64, &str)| *unit <= self.unit && self.millis % unit == 0;
        let (unit, name) = UNITS.into_iter().find(exact).unwrap_or((1, "ms"));
        write!(f, "{}{name}", self.millis / unit)
    }
}

/// A duration, or `never`.
#[derive(Clone, Copy, PartialEq, Eq, ToSchema)]
#[schema(value_type = String, example = "60s")]
pub struct Timeout(pub Option<Span>);

impl Timeout {
    pub const NEVER: Self = Self(None);

    pub const fn after(span: Span) -> Self {
        Self(Some(span))
    }

    /// When a wait that began at `since` runs out.
    pub fn deadline(self, since: Time) -> Option<Time> {
        self.0.map(|span| since + span)
    }

    pub fn has_passed(self, since: Time, now: Time) -> bool {
        self.deadline(since).is_some_and(|deadline| deadline <= now)
    }
}

impl FromStr for Timeout {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("never") {
            return Ok(Self::NEVER);
        }
        text.parse().map(Self::after).map_err(|why| format!("{why} (a timeout may be \"never\")"))
    }
}

impl fmt::Display for Timeout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Some(span) => span.fmt(f),
            None => f.write_str("never"),
        }
    }
}

macro_rules! written_as_text {
    ($($type:ty: $expected:literal,)*) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                parse_text(deserializer, $expected)
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )*};
}

written_as_text! {
    Time: "an RFC 3339 time such as \"2026-01-05T10:00:00Z\"",
    Span: "a duration with its unit, in quotes, such as \"30s\"",
    Timeout: "a duration with its unit, in quotes, such as \"30s\", or \"never\"",
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_reads_back_in_the_unit_it_was_written_in() {
        for (text, millis, shown) in [
            ("0s", 0, "0s"),
            ("500ms", 500, "500ms"),
            ("60s", 60_000, "60s"),
            ("1h30m", 5_400_000, "90m"),
            ("1.5h", 5_400_000, "90m"),
            (" 2 days ", 2 * DAY, "2d"),
        ] {
            let span: Span = text.parse().unwrap();
            assert_eq!((span.millis(), span.to_string().as_str()), (millis, shown));
        }
    }

    #[test]
    fn an_unclear_duration_is_refused() {
        for text in ["", "30", "-5s", "1mo", "1y", "1us", "4000d", "never"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }

    #[test]
    fn any_offset_comes_out_as_utc() {
        let time: Time = "2026-01-05T12:00:00.25+02:00".parse().unwrap();
        assert_eq!(time.to_string(), "2026-01-05T10:00:00.250Z");
        assert_eq!(Time::LAST.to_string(), "9000-01-01T00:00:00.000Z");
    }
}
