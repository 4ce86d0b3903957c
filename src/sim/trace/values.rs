//! Parses the cells of a trace. Each error completes a sentence that begins with the cell's text.

use crate::cluster::config::{ROOT, check_queue_name, full_name};
use crate::cluster::{Name, Refusal, Span, limits};
use crate::sim::fleet::RequiredLabels;
use crate::sim::time::seconds_up_to;
use crate::support::input::amounts;
use crate::support::input::time_limit::parse_time_limit;

pub fn seconds(text: &str) -> Result<Span, String> {
    seconds_up_to(text, limits::DURATION_DAYS as f64 * Span::DAY.as_seconds())
}

pub fn duration(text: &str) -> Result<Span, String> {
    let with_units = |why| {
        let span = text.parse().or_else(|_| parse_time_limit(text));
        span.map_err(|_| format!("{why}, or a duration such as 1h30m or 1-02:00:00"))
    };
    seconds(text).or_else(with_units)
}

/// Reads a time limit or an interval.
pub fn positive_duration(text: &str) -> Result<Span, String> {
    let span = duration(text)?;
    (span > Span::ZERO).then_some(span).ok_or("is no time at all; for none, leave it empty".into())
}

/// Reads a whole amount. `96.000` is refused, since its point may stand between thousands.
pub fn amount(text: &str) -> Result<u64, String> {
    if text.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 3) {
        return Err("is not a whole number with nothing between its thousands".into());
    }
    amounts::amount("count", text)
}

pub fn count(text: &str) -> Result<u32, String> {
    whole_number(text, 1.0, limits::UNITS_PER_REQUEST.into()).map(|count| count as u32)
}

pub fn min_count(text: &str) -> Result<u32, String> {
    whole_number(text, 0.0, limits::GANG_MEMBERS.into()).map(|count| count as u32)
}

/// `--save-jobs` writes an apostrophe before a minus sign, as it does before any formula.
pub fn priority(text: &str) -> Result<i32, String> {
    let number = text.strip_prefix('\'').unwrap_or(text);
    whole_number(number, i32::MIN.into(), i32::MAX.into()).map(|priority| priority as i32)
}

fn whole_number(text: &str, least: f64, most: f64) -> Result<f64, String> {
    let is_allowed = |number: &f64| number.fract() == 0.0 && (least..=most).contains(number);
    let number = text.parse().ok().filter(is_allowed);
    number.ok_or_else(|| format!("is not a whole number from {least} to {most}"))
}

pub fn name(text: &str) -> Result<Name, String> {
    text.parse().map_err(|why| format!("cannot be a name: it {why}"))
}

/// Reads required labels, such as `gpu_model=a100|h100 zone=east`.
pub fn labels(text: &str) -> Result<RequiredLabels, String> {
    let mut required = RequiredLabels::new();
    for pair in text.split_whitespace() {
        let read = || {
            let (label, values) =
                pair.split_once('=').filter(|(_, it)| !it.contains(['=', ',']))?;
            let values = values.split('|').map(|value| value.parse().ok());
            Some((label.parse::<Name>().ok()?, values.collect::<Option<_>>()?))
        };
        let (label, values) = read().ok_or("is not like gpu_model=a100|h100 zone=east")?;
        if required.insert(label.clone(), values).is_some() {
            return Err(format!("gives {label} twice"));
        }
    }
    Ok(required)
}

pub fn queue(text: &str) -> Result<Name, String> {
    // A tenant may well be called root.
    let name = if text == ROOT { format!("{ROOT}.{text}") } else { full_name(text) };
    let checked = match check_queue_name("", &name) {
        Err(Refusal::Invalid { why, .. }) => Err(why),
        _ => name.parse(),
    };
    checked.map_err(|why| format!("cannot name a queue: {why}"))
}
