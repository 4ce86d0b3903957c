//! Reading a time limit, as a duration or as Slurm writes one.

use crate::cluster::Span;

pub fn parse_time_limit(text: &str) -> Result<Span, String> {
    let text = text.trim();
    let has_no_unit = text.chars().all(|c| c.is_ascii_digit() || "-:".contains(c));
    let limit: Span = if has_no_unit { with_units(text)?.parse()? } else { text.parse()? };
    if limit == Span::ZERO {
        return Err("must be longer than 0s; leave it out to ask for no limit".into());
    }
    Ok(limit)
}

/// Slurm takes `30` for minutes and `2:30` for minutes and seconds, where others mean seconds, or
/// hours and minutes. A wrong guess would kill the job, so those two forms are refused.
fn with_units(text: &str) -> Result<String, String> {
    let unreadable = || "is not a time limit such as 2h, 02:00:00 or 1-02:00:00".to_owned();
    let number = |digits: &str| digits.parse::<u32>().map_err(|_| unreadable());
    let (days, clock) = text.split_once('-').map_or((None, text), |(days, it)| (Some(days), it));
    let days = days.map(number).transpose()?;
    let clock: Vec<_> = clock.split(':').map(number).collect::<Result<_, _>>()?;
    match (days, &clock[..]) {
        (None, [count]) => Err(format!("has no unit; write {count}s, {count}m or {count}h")),
        (None, [first, second]) => {
            Err(format!("is ambiguous; write {first}h{second}m or {first}m{second}s"))
        }
        (_, [_, _, _, _, ..]) => Err(unreadable()),
        _ => {
            // The limit is shown in the last unit that is written, so zeros are left out.
            let parts = clock.iter().zip(["h", "m", "s"]).filter(|(count, _)| **count > 0);
            let parts: String = parts.map(|(count, unit)| format!("{count}{unit}")).collect();
            Ok(format!("{}d{parts}", days.unwrap_or(0)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_a_duration_or_one_of_slurms_clear_forms() {
        for (text, limit) in [
            ("2h", "2h"),
            ("1h30m", "90m"),
            ("02:00:00", "2h"),
            ("48:00:01", "172801s"),
            ("1-02:00:00", "26h"),
            ("1-02:30", "1590m"),
            ("1-12", "36h"),
            ("7-0", "7d"),
        ] {
            assert_eq!(parse_time_limit(text).unwrap().to_string(), limit);
        }
    }

    #[test]
    fn any_other_is_refused_with_what_to_write() {
        for (text, advice) in [
            ("90", "90s, 90m or 90h"),
            ("2:30", "2h30m or 2m30s"),
            ("0s", "leave it out"),
            ("00:00:00", "leave it out"),
            ("4000-0", "3650 days"),
            ("", "1-02:00:00"),
            ("-5", "1-02:00:00"),
            ("1-", "1-02:00:00"),
            ("1-2-3", "1-02:00:00"),
            ("1:02:00:00", "1-02:00:00"),
            ("UNLIMITED", "not a duration"),
        ] {
            let why = parse_time_limit(text).unwrap_err();
            assert!(why.contains(advice), "{text}: {why}");
        }
    }
}
