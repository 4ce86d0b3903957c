//! Reads the four spellings of resources in `fair-scheduler.xml`.

use super::FairConverter;
use crate::cluster::{Bound, Bounds, MEMORY, Name, VCORES};
use crate::yarn::convert::Result;
use crate::yarn::convert::setting::Setting;
use crate::yarn::resource_name::from_yarn;

const SPELLINGS: &str = "a spelling of resources, such as \"1024 mb, 2 vcores\", \"50%\", \
    \"50% memory, 25% cpu\" or \"memory-mb=1024, vcores=2\"";

impl FairConverter<'_> {
    pub fn minimum(&mut self, setting: &Setting) -> Result<Bounds> {
        let mut min = self.resources(setting)?;
        min.0.retain(|_, bound| bound.is_positive());
        if min.0.values().any(is_percent) {
            let why = "YARN counts a percentage here as zero; we guarantee it";
            self.warnings.push(setting.warning(why));
        }
        Ok(min)
    }

    pub fn maximum(&mut self, setting: &Setting) -> Result<Bounds> {
        let max = self.resources(setting)?;
        let mut warn = |why: &str| self.warnings.push(setting.warning(why));
        let is_named = setting.value.contains('=');
        if is_named && !max.0.contains_key(VCORES) && !max.0.values().any(is_percent) {
            warn(
                "vcores are unlimited, as YARN's manual says; YARN itself caps them at the minimum",
            );
        }
        if !is_named
            && max.0.len() == 2
            && !std::mem::replace(&mut self.warned_of_old_maximum, true)
        {
            warn(
                "in this spelling YARN caps GPUs and other custom resources at 0; they are \
                 unlimited in this and every other such maximum",
            );
        }
        let zeros = max.0.iter().filter(|(_, bound)| !bound.is_positive());
        let zeros: Vec<&str> = zeros.map(|(name, _)| &**name).collect();
        if !zeros.is_empty() {
            warn(&format!(
                "allows no {}, so nothing that asks for any can run",
                zeros.join(" or ")
            ));
        }
        Ok(max)
    }

    fn resources(&mut self, setting: &Setting) -> Result<Bounds> {
        let amounts = if setting.value.contains('=') {
            self.by_name(setting)?
        } else {
            self.by_unit(setting).ok_or_else(|| setting.is_not(SPELLINGS))?
        };
        setting.bounds(amounts)
    }

    /// Reads `memory-mb=1024, vcores=2` or `memory-mb=50%, vcores=25%`.
    fn by_name(&mut self, setting: &Setting) -> Result<Vec<(Name, Bound)>> {
        let mut amounts = Vec::new();
        for item in setting.items() {
            let (written, bound) = named_amount(item).ok_or_else(|| setting.is_not(SPELLINGS))?;
            let name = setting.name_of("resource", from_yarn(written))?;
            if written == "memory" {
                self.warnings.push(setting.warning("YARN refuses memory; it is read as memory-mb"));
            } else if !self.site.resources.contains(&name) {
                let why =
                    format!("{name} is not known to be a resource; nodes must report that name");
                self.warnings.push(setting.warning(why));
            }
            amounts.push((name, bound));
        }
        if amounts.iter().any(|(_, bound)| is_percent(bound) != is_percent(&amounts[0].1)) {
            return Err(setting.refuse("mixes percentages with amounts"));
        }
        Ok(amounts)
    }

    /// Reads `1024 mb, 2 vcores`, `50% memory, 25% cpu` or `50%`.
    fn by_unit(&mut self, setting: &Setting) -> Option<Vec<(Name, Bound)>> {
        let mut terms = terms(&setting.value)?;
        terms.sort_by(|(_, a), (_, b)| a.cmp(b));
        let terms: Vec<_> = terms.iter().map(|(number, unit)| (*number, unit.as_str())).collect();
        let (memory, vcores) = match terms[..] {
            [(all, "%")] => {
                let all = percent(all)?;
                return Some(self.site.resources.iter().map(|name| (name.clone(), all)).collect());
            }
            [(cpu, "%cpu"), (memory, "%memory")] if setting.value.contains(',') => {
                (percent(memory)?, percent(cpu)?)
            }
            [(memory, "mb" | "mbs" | "mbyte" | "mbytes"), (vcores, "vcores")] => {
                (self.amount(memory, setting)?, self.amount(vcores, setting)?)
            }
            _ => return None,
        };
        Some(vec![(Name::known(MEMORY), memory), (Name::known(VCORES), vcores)])
    }

    fn amount(&mut self, number: &str, setting: &Setting) -> Option<Bound> {
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let in_thousands = whole.split(',').skip(1).all(|group| group.len() == 3);
        let is_plain = in_thousands && fraction.bytes().all(|digit| digit.is_ascii_digit());
        let amount = whole.replace(',', "").parse().ok().filter(|_| is_plain)?;
        if whole.contains(',') {
            let why =
                format!("{number} is read as {amount}; YARN reads only what follows the comma");
            self.warnings.push(setting.warning(why));
        } else if !matches!(fraction, "" | "0") {
            self.warnings
                .push(setting.warning(format!("{number} is read as {amount}, as in YARN")));
        }
        Some(Bound::Amount(amount))
    }
}

fn is_percent(bound: &Bound) -> bool {
    matches!(bound, Bound::Percent(_))
}

fn percent(number: &str) -> Option<Bound> {
    number.parse().ok().filter(|percent: &f64| percent.is_finite()).map(Bound::Percent)
}

fn named_amount(item: &str) -> Option<(&str, Bound)> {
    let (name, value) = item.split_once('=')?;
    let name = name.trim();
    let value = value.trim();
    let is_miscased = |proper: &&str| name != *proper && name.eq_ignore_ascii_case(proper);
    if ["memory-mb", "memory", VCORES].iter().any(is_miscased) {
        return None;
    }
    match value.strip_suffix('%') {
        Some(number) => Some((name, percent(number.trim_end())?)),
        None => Some((name, Bound::Amount(value.parse().ok()?))),
    }
}

/// Splits the text into numbers, each with its unit in lower case and without spaces.
fn terms(mut text: &str) -> Option<Vec<(&str, String)>> {
    let mut terms = Vec::new();
    while !text.is_empty() {
        let (number, rest) = text.split_at(text.find(|c| !matches!(c, '0'..='9' | '.' | ','))?);
        let (unit, rest) =
            rest.split_at(rest.find(|c: char| c.is_ascii_digit()).unwrap_or(rest.len()));
        if !number.starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let unit: String = unit.split_whitespace().collect();
        terms.push((number, unit.trim_end_matches(',').to_lowercase()));
        text = rest;
    }
    Some(terms)
}
