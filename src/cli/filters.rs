//! What the flags that filter lists and reports have in common.

use std::fmt::Display;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;

use super::remote::ago;
use crate::cluster::{Name, Span, Time, WordEnum};
use crate::support::input::date::parse_date;

/// Whose work, and when. These are sent as a part of a query.
#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Filters")]
pub struct WorkFilter {
    /// Only this user's apps
    #[arg(long)]
    user: Option<Name>,
    /// Only the apps in this queue, or below it
    #[arg(long)]
    queue: Option<Name>,
    /// From this date or time. UTC unless it has an offset
    #[arg(long, value_name = "TIME", value_parser = parse_date)]
    pub from: Option<Time>,
    /// Until just before this date or time
    #[arg(long, value_name = "TIME", value_parser = parse_date)]
    pub to: Option<Time>,
    /// From this long before now, such as 7d
    #[arg(long, value_name = "DURATION", conflicts_with = "from")]
    #[serde(skip)]
    since: Option<Span>,
}

impl WorkFilter {
    /// Turns `--since` into the `from` that the service takes.
    pub fn resolve(&mut self) {
        self.from = self.from.or(self.since.map(ago));
    }
}

pub fn word<T: WordEnum + Copy + Display + Send + Sync>() -> impl TypedValueParser<Value = T> {
    // The words are leaked because clap, without its `string` feature, takes only static strings.
    let words = T::ALL.iter().map(|word| &*word.to_string().leak());
    PossibleValuesParser::new(words).map(|text| {
        *T::ALL.iter().find(|word| word.to_string() == text).expect("it is one of the words")
    })
}
