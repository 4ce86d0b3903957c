//! Reading a date as people type it.

use crate::cluster::Time;

/// Reads a date, year first, with or without a time of day. Without an offset it is taken as UTC.
pub fn parse_date(text: &str) -> Result<Time, String> {
    let in_utc = |_| jiff::tz::Offset::UTC.to_timestamp(text.replace('/', "-").parse()?);
    match text.parse().or_else(in_utc) {
        Ok(time) => Ok(Time::from_millis(time.as_millisecond())),
        Err(_) => Err("is not a date such as 2017-10-16 or 2017-10-16 07:01:55".into()),
    }
}
