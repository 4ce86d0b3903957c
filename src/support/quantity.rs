//! Amounts, counts and durations, as people read them.

use crate::cluster::{MEMORY, Name, Portion, Resources, Span, Totals, VCORES};

pub fn resources(resources: &Resources) -> String {
    quantities(resources.iter().map(|(name, amount)| (name, amount as f64)))
}

pub fn totals(totals: &Totals) -> String {
    quantities(totals.iter().map(|(name, amount)| (name, *amount as f64)))
}

pub fn portion(portion: &Portion) -> String {
    quantities(portion.iter().map(|(name, amount)| (name, *amount)))
}

fn quantities<'a>(amounts: impl Iterator<Item = (&'a Name, f64)>) -> String {
    in_order(amounts.filter(|(_, amount)| *amount > 0.0))
}

/// Lists the amounts, zeros included, with memory first and then cores.
pub fn in_order<'a>(amounts: impl Iterator<Item = (&'a Name, f64)>) -> String {
    let mut amounts: Vec<_> = amounts.collect();
    amounts.sort_by_key(|(name, _)| (&***name != MEMORY, &***name != VCORES));
    list(amounts.into_iter().map(|(name, value)| amount(name, value)))
}

pub fn list(parts: impl Iterator<Item = String>) -> String {
    match parts.collect::<Vec<_>>().as_slice() {
        [] => "nothing".into(),
        [only] => only.clone(),
        [first @ .., last] => format!("{} and {last}", first.join(", ")),
    }
}

pub fn amount(resource: &str, amount: f64) -> String {
    const KIBI: f64 = 1024.0;
    let plural = if amount == 1.0 { "" } else { "s" };
    match resource {
        // A whole number of MiB stays in MiB if two decimals of a GiB would not be exact.
        MEMORY if amount.fract() == 0.0 && amount % 256.0 != 0.0 => format!("{amount} MiB"),
        MEMORY if amount >= KIBI * KIBI => format!("{} TiB", number(amount / KIBI / KIBI)),
        MEMORY if amount >= KIBI => format!("{} GiB", number(amount / KIBI)),
        MEMORY => format!("{} MiB", number(amount)),
        VCORES => format!("{} vcore{plural}", number(amount)),
        "gpu" => format!("{} GPU{plural}", number(amount)),
        other => format!("{} {other}", number(amount)),
    }
}

/// Rounds to two decimals at most.
pub fn number(value: f64) -> String {
    ((value * 100.0).round() / 100.0).to_string()
}

pub fn counted(count: u32, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn duration(span: Span) -> String {
    let seconds = span.as_seconds();
    let (value, unit) = match seconds {
        ..120.0 => (seconds, "s"),
        ..7_200.0 => (seconds / 60.0, "min"),
        ..172_800.0 => (seconds / 3_600.0, "h"),
        _ => (seconds / 86_400.0, "days"),
    };
    format!("{} {unit}", (value * 10.0).round() / 10.0)
}
