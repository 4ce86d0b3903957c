//! Amounts, counts and durations, as people read them.

use crate::cluster::{MEMORY, Name, Portion, Resources, Span, Totals, VCORES};

/// Memory is counted in MiB.
const GIB: f64 = 1024.0;
const TIB: f64 = 1024.0 * GIB;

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
    let plural = if amount == 1.0 { "" } else { "s" };
    match resource {
        MEMORY if amount < GIB || is_best_in_mib(amount) => format!("{} MiB", number(amount)),
        MEMORY if amount < TIB => format!("{} GiB", number(amount / GIB)),
        MEMORY => format!("{} TiB", number(amount / TIB)),
        VCORES => format!("{} vcore{plural}", number(amount)),
        "gpu" => format!("{} GPU{plural}", number(amount)),
        other => format!("{} {other}", number(amount)),
    }
}

/// A whole number of MiB that two decimals of a GiB would not give exactly stays in MiB while it is
/// short enough to read, or if it would pass for the round amount that it just misses.
fn is_best_in_mib(amount: f64) -> bool {
    let looks_round = || !number(amount / GIB).contains('.');
    amount.fract() == 0.0
        && amount % 256.0 != 0.0
        && (amount < 10_000.0 || (amount < TIB && looks_round()))
}

/// Formats an amount that is compared with `all`, itself among them, in the one unit that suits them.
pub fn amount_among(resource: &str, value: f64, all: &[f64]) -> String {
    let mut positive = all.iter().filter(|amount| **amount > 0.0);
    match resource {
        MEMORY if positive.clone().all(|it| *it < GIB) => format!("{} MiB", number(value)),
        MEMORY if positive.all(|it| *it >= TIB) => format!("{} TiB", number(value / TIB)),
        MEMORY => format!("{} GiB", nonzero(value / GIB)),
        _ => amount(resource, value),
    }
}

/// Formats resource-hours without a unit. Those of memory are in GiB-hours.
pub fn hours(resource: &str, hours: f64) -> String {
    nonzero(if resource == MEMORY { hours / GIB } else { hours })
}

/// Rounds to two decimals at most.
pub fn number(value: f64) -> String {
    ((value * 100.0).round() / 100.0).to_string()
}

/// Does what [`number`] does, but does not let a little read as nothing.
pub fn nonzero(value: f64) -> String {
    if 0.0 < value && value < 0.01 { "<0.01".into() } else { number(value) }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_rounded_unless_that_would_mislead() {
        for (mib, text) in [
            (512.0, "512 MiB"),
            (2_961.0, "2961 MiB"),
            (1_536.0, "1.5 GiB"),
            (303_698.0, "296.58 GiB"),
            (65_537.0, "65537 MiB"),
            (3_145_729.0, "3 TiB"),
        ] {
            assert_eq!(amount(MEMORY, mib), text);
        }
    }

    #[test]
    fn amounts_that_are_compared_share_a_unit() {
        for (all, texts) in [
            ([480_000.0, 303_698.0], ["468.75 GiB", "296.58 GiB"]),
            ([1.0, 2.0 * TIB], ["<0.01 GiB", "2048 GiB"]),
            ([0.0, 2.0 * TIB], ["0 TiB", "2 TiB"]),
            ([100.0, 512.0], ["100 MiB", "512 MiB"]),
        ] {
            assert_eq!(all.map(|it| amount_among(MEMORY, it, &all)), texts);
        }
    }
}
