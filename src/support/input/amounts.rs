//! Resources as people type them: `memory=4GiB,cpu=2,gpu=1`.

use std::collections::BTreeMap;

use crate::cluster::{
    MEMORY, Name, Resources, Totals, VCORES, check_resource_name, excerpt, limits,
};

pub const GPU: &str = "gpu";

/// Pairs are separated by commas, semicolons or spaces. At least one amount must be positive.
pub fn parse(text: &str) -> Result<Resources, String> {
    let resources = Resources::from_iter(with_zeros(text)?);
    if resources.is_empty() { Err("every amount is zero".into()) } else { Ok(resources) }
}

/// Like [`parse`], but keeps zeros, for amounts that override others.
pub fn with_zeros(text: &str) -> Result<Totals, String> {
    totals(pairs(text)?)
}

/// What a node offers.
#[derive(Clone, Default)]
pub struct Offer {
    pub amounts: Totals,
    /// Whether the GPUs are `auto`. Their amount is then zero.
    pub finds_gpus: bool,
}

pub fn offer(text: &str) -> Result<Offer, String> {
    let mut pairs = pairs(text)?;
    let auto =
        pairs.iter_mut().find(|(name, value)| resource(name) == Some(GPU) && *value == "auto");
    let finds_gpus = auto.map(|(_, value)| *value = "0").is_some();
    Ok(Offer { amounts: totals(pairs)?, finds_gpus })
}

fn totals(pairs: Vec<(&str, &str)>) -> Result<Totals, String> {
    let mut amounts = BTreeMap::new();
    for (spelling, value) in pairs {
        check_resource_name(spelling)?;
        let name: Name = resource(spelling).unwrap_or(spelling).parse()?;
        let amount = amount(spelling, value)
            .map_err(|why| format!("{spelling}: {} {why}", excerpt(value)))?;
        if amounts.insert(name.clone(), amount).is_some() {
            return Err(format!("{name} is given twice"));
        }
    }
    if amounts.len() > limits::RESOURCE_NAMES {
        return Err(format!("there are more than {} resources", limits::RESOURCE_NAMES));
    }
    Ok(amounts)
}

/// A name is the last word before its `=`, so that a value may have a space before its unit.
fn pairs(text: &str) -> Result<Vec<(&str, &str)>, String> {
    let is_separator = |c: char| c == ',' || c == ';' || c.is_whitespace();
    let expected = || "write resources as in memory=4GiB,vcores=2,gpu=1".to_string();
    let (first, mut rest) = text.split_once('=').ok_or_else(expected)?;
    let mut name = first.trim();
    let mut pairs = Vec::new();
    while let Some((between, later)) = rest.split_once('=') {
        let (value, next) = between.trim_end().rsplit_once(is_separator).ok_or_else(expected)?;
        pairs.push((name, value.trim_matches(is_separator)));
        name = next;
        rest = later;
    }
    pairs.push((name, rest.trim_matches(is_separator)));
    if pairs.iter().any(|(name, _)| name.is_empty()) { Err(expected()) } else { Ok(pairs) }
}

/// The well-known resource that a spelling stands for.
pub fn resource(spelling: &str) -> Option<&'static str> {
    match &*spelling.to_ascii_lowercase() {
        "memory" | "mem" | "memory_mb" | "memory-mb" => Some(MEMORY),
        "vcores" | "vcore" | "cpu" | "cpus" | "cores" => Some(VCORES),
        "gpu" | "gpus" => Some(GPU),
        _ => None,
    }
}

/// Parses one amount. An error is worded to follow `text` in a sentence.
pub fn amount(spelling: &str, text: &str) -> Result<u64, String> {
    let amount = match resource(spelling) {
        Some(MEMORY) => mebibytes(text, spelling.to_ascii_lowercase().ends_with("mb"))?,
        _ => text.parse().unwrap_or(f64::NAN),
    };
    if amount.fract() != 0.0 || !(0.0..=limits::AMOUNT as f64).contains(&amount) {
        return Err(format!("is not a whole number from 0 to {}", limits::AMOUNT));
    }
    Ok(amount as u64)
}

/// A size such as `10GiB`.
pub fn bytes(text: &str) -> Result<u64, String> {
    Ok((mebibytes(text, false).map_err(|why| format!("it {why}"))? * 1024.0 * 1024.0) as u64)
}

/// Units are powers of 1,024 however they are spelled, as in YARN. A part of a MiB is rounded up.
fn mebibytes(text: &str, unit_is_implied: bool) -> Result<f64, String> {
    let unreadable = || "is not an amount of memory such as 512MiB or 1.5GiB".to_string();
    let digits = text.trim_end_matches(char::is_alphabetic);
    let number = digits.trim_end().parse::<f64>().ok().filter(|number| *number >= 0.0);
    let number = number.ok_or_else(unreadable)?;
    let power = match &*text[digits.len()..].to_ascii_lowercase() {
        "" if unit_is_implied || number == 0.0 => return Ok(number),
        "" => return Err(format!("needs a unit, as in {number}MiB or {number}GiB")),
        "k" | "kb" | "ki" | "kib" => -1,
        "m" | "mb" | "mi" | "mib" => 0,
        "g" | "gb" | "gi" | "gib" => 1,
        "t" | "tb" | "ti" | "tib" => 2,
        _ => return Err(unreadable()),
    };
    Ok((number * 1024_f64.powi(power)).ceil())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn spellings_and_units_come_to_the_same_resources() {
        for text in [
            "memory_mb=1536,vcores=2,example.com/FPGA=1",
            "memory=1.5GiB cpu=2 example.com/FPGA=1 gpu=0",
            " Cores = 2; Mem = 1536 MB, example.com/FPGA=1.0,",
        ] {
            let wanted = json!({"memory_mb": 1536, "vcores": 2, "example.com/FPGA": 1});
            assert_eq!(json!(parse(text).unwrap()), wanted, "{text}");
        }
    }

    #[test]
    fn an_error_names_the_cause() {
        for (text, why) in [
            ("8", "write resources as in"),
            ("=8", "write resources as in"),
            ("gpu=1=2", "write resources as in"),
            ("gpu=0.5", "gpu: \"0.5\" is not a whole number"),
            ("gpu=-1", "gpu: \"-1\" is not a whole number"),
            ("gpu=1,fpga", "gpu: \"1,fpga\" is not a whole number"),
            ("memory=4096", "memory: \"4096\" needs a unit"),
            ("memory=1,5GiB", "memory: \"1,5GiB\" is not an amount of memory"),
            ("memory=4PB", "memory: \"4PB\" is not an amount of memory"),
            ("cpu=1,vcores=1", "vcores is given twice"),
            ("g$=1", "\"g$\" is not a resource name"),
            ("gpu=0", "every amount is zero"),
        ] {
            let found = parse(text).unwrap_err();
            assert!(found.starts_with(why), "{text}: {found}");
        }
    }
}
