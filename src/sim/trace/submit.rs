//! Reads the column `submit` of our own CSV, whose cells may be clear only all together.

use anyhow::ensure;

use super::csv_file::{Column, CsvRow};
use crate::cluster::Span;
use crate::sim::{START, TraceTime};
use crate::support::input::date::{DayOrder, parse_date, parse_date_in};

/// A spreadsheet stores the dates from 2000 to 2100 as these numbers.
const DAY_NUMBERS: std::ops::Range<f64> = 36_526.0..73_051.0;
/// A spreadsheet's number for the first day of 1970.
const EPOCH_DAY: f64 = 25_569.0;

/// What the numbers in the column `submit` count.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum SubmitUnit {
    /// Seconds from any start
    Seconds,
    /// A spreadsheet's dates, saved as numbers
    Days,
}

/// Returns what reads each cell of the column.
pub fn parser(
    rows: &[CsvRow],
    column: Column,
    unit: Option<SubmitUnit>,
) -> anyhow::Result<impl Fn(&str) -> Result<TraceTime, String> + use<>> {
    let cells = || rows.iter().map(|row| row.text(Some(column)));
    let day_number = |text: &str| text.parse().ok().filter(|it| DAY_NUMBERS.contains(it));
    ensure!(
        unit.is_some() || rows.is_empty() || !cells().all(|it| day_number(it).is_some()),
        "submit may be seconds, or a spreadsheet's day numbers; \
         say which with --submit-unit seconds or --submit-unit days"
    );
    let is_compact_date =
        |text: &str| text.len() == 8 && text.starts_with("20") && parse_date(text).is_ok();
    let are_compact_dates = unit.is_none() && cells().all(is_compact_date);
    let order = cells().find_map(DayOrder::shown_by);
    Ok(move |text: &str| {
        if unit == Some(SubmitUnit::Days) {
            let day = day_number(text).ok_or("is not the number of a day from 2000 to 2099")?;
            let seconds = (day - EPOCH_DAY) * Span::DAY.as_seconds();
            Ok(TraceTime::Date(START + Span::seconds(seconds.round() as i64)))
        } else if order.is_some() || are_compact_dates {
            parse_date_in(order, text).map(TraceTime::Date)
        } else {
            text.parse()
        }
    })
}
