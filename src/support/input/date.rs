//! Reading a date as people type it.

use jiff::civil::{self, Date};
use jiff::fmt::strtime;

use crate::cluster::Time;

const EXPECTED: &str = "is not a date such as 2017-10-16 or 2017-10-16 07:01:55";
/// The forms that can mean only one day, once their separators are spaces.
const CLEAR_DAYS: [&str; 6] =
    ["%Y %m %d", "%Y %b %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"];
const CLOCKS: [&str; 4] = ["%H:%M", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S %p"];

/// Which comes first in a date such as `05/01/2026`.
#[derive(Clone, Copy, PartialEq)]
pub enum DayOrder {
    DayFirst,
    MonthFirst,
}

impl DayOrder {
    /// Returns the order that a date has, if it is a date in one order only.
    pub fn shown_by(text: &str) -> Option<Self> {
        let day = split(text).0;
        match [Self::DayFirst, Self::MonthFirst].map(|order| order.read(&day)) {
            [Some(_), None] => Some(Self::DayFirst),
            [None, Some(_)] => Some(Self::MonthFirst),
            _ => None,
        }
    }

    fn read(self, day: &str) -> Option<Date> {
        read_day(if self == Self::DayFirst { "%d %m %Y" } else { "%m %d %Y" }, day)
    }
}

/// Reads a date that can mean only one day, with or without a time of day. Without an offset it is
/// taken as UTC.
pub fn parse_date(text: &str) -> Result<Time, String> {
    parse_date_in(None, text)
}

/// Does what [`parse_date`] does, for a date whose neighbours may have shown their `order`.
pub fn parse_date_in(order: Option<DayOrder>, text: &str) -> Result<Time, String> {
    if let Some(time) = iso(text) {
        return Ok(time);
    }
    let (day, clock) = split(text);
    let clear = CLEAR_DAYS.into_iter().find_map(|form| read_day(form, &day));
    let read = |one| DayOrder::read(one, &day).filter(|_| order.is_none_or(|order| order == one));
    let date = match (clear, [DayOrder::DayFirst, DayOrder::MonthFirst].map(read)) {
        (None, [Some(one), Some(other)]) if one != other => {
            return Err(format!("is not one day, but {one} or {other}; write the year first"));
        }
        (_, [one, other]) => clear.or(one).or(other).ok_or(EXPECTED)?,
    };
    let (clock, offset) = clock.split_at(clock.find(['+', '-']).unwrap_or(clock.len()));
    let clock = clock.trim().trim_end_matches("UTC").trim_end_matches("GMT").trim_end();
    let time = match clock {
        "" => Some(civil::Time::midnight()),
        _ => CLOCKS.into_iter().find_map(|form| civil::Time::strptime(form, clock).ok()),
    };
    time.and_then(|time| iso(&format!("{date}T{time}{offset}"))).ok_or(EXPECTED.into())
}

fn iso(text: &str) -> Option<Time> {
    let in_utc = |_| jiff::tz::Offset::UTC.to_timestamp(text.parse()?);
    text.parse().or_else(in_utc).ok().map(|time| Time::from_millis(time.as_millisecond()))
}

/// Returns the words of the day, without a weekday, and the time of day.
fn split(text: &str) -> (String, &str) {
    let is_digit = |c: char| c.is_ascii_digit();
    let hour = text.find(':').map(|colon| text[..colon].trim_end_matches(is_digit).len());
    let (day, clock) = text.split_at(hour.unwrap_or(text.len()));
    let is_weekday = |word: &str| ["%a", "%A"].iter().any(|it| strtime::parse(it, word).is_ok());
    let day = day.strip_suffix('T').filter(|it| it.ends_with(is_digit)).unwrap_or(day);
    let words = day.split(|c: char| c.is_whitespace() || ",-/.".contains(c));
    let words = words.filter(|word| !word.is_empty() && !is_weekday(word)).map(plain);
    (words.collect::<Vec<_>>().join(" "), clock)
}

/// Spells `5th` and `Sept` as the forms have them.
fn plain(word: &str) -> &str {
    let number = ["st", "nd", "rd", "th"].into_iter().find_map(|suffix| word.strip_suffix(suffix));
    let number = number.filter(|number| number.parse::<u8>().is_ok());
    number.unwrap_or(if word.eq_ignore_ascii_case("sept") { "sep" } else { word })
}

/// A year of two digits could as well be a day.
fn read_day(form: &str, day: &str) -> Option<Date> {
    let date = Date::strptime(form, day).ok().filter(|date| date.year() >= 1000);
    date.filter(|_| day.split(' ').count() == 3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_write_one_day_is_read() {
        for (texts, wanted) in [
            (
                &["2026-01-05", "2026/1/5", "5 Jan 2026", "05-JAN-2026", "January 5, 2026"][..],
                "2026-01-05T00:00:00Z",
            ),
            (
                &[
                    "2026/01/05T21:30:00",
                    "5 January 2026 21:30",
                    "Jan 5, 2026, 9:30 PM",
                    "Mon, 05 Jan 2026 23:30:00 +0200",
                    "2026-01-05 21:30:00 UTC",
                ],
                "2026-01-05T21:30:00Z",
            ),
            (&["13/01/2026 9:00", "1/13/2026 9:00", "13.1.2026 09:00"], "2026-01-13T09:00:00Z"),
            (&["1st Sept 2026", "September 1st, 2026", "20260901"], "2026-09-01T00:00:00Z"),
            (&["21 August 2026"], "2026-08-21T00:00:00Z"),
            (&["02/02/2026"], "2026-02-02T00:00:00Z"),
        ] {
            texts.iter().for_each(|it| assert_eq!(parse_date(it), wanted.parse(), "{it}"));
        }
    }

    #[test]
    fn what_could_be_another_day_is_refused() {
        let why = parse_date("05/01/2026").unwrap_err();
        assert!(why.contains("2026-01-05 or 2026-05-01"), "{why}");
        for text in ["5-Jan-26", "13/01/26", "31 Feb 2026", "9:00", "5 Jan 2026 9:00 EST", ""] {
            assert_eq!(parse_date(text), Err(EXPECTED.into()), "{text}");
        }
        assert!(parse_date_in(DayOrder::shown_by("13/01/2026"), "01/13/2026").is_err());
    }
}
