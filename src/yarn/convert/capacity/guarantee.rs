//! Converts `capacity` and `maximum-capacity`, which are relative to the parent, into bounds on the
//! whole cluster.

use std::collections::BTreeMap;

use super::{CapacityConverter, global, key};
use crate::cluster::{Bound, Bounds, MEMORY, Name, limits};
use crate::yarn::convert::Result;
use crate::yarn::convert::setting::Setting;
use crate::yarn::resource_name::from_yarn;

const SPELLINGS: &str = "a percentage from 0 to 100, a weight up to 10000w, or amounts such as \
    [memory=10240,vcores=12]";

/// A queue's part of its parent's guarantee.
pub struct Allotment {
    pub weight: f64,
    pub min: Bounds,
}

/// A capacity in one resource.
#[derive(Clone, Copy, PartialEq)]
enum Capacity {
    Percent(f64),
    Weight(f64),
    Amount(f64),
}

type Capacities = BTreeMap<Name, Capacity>;

/// The sums of the siblings' capacities in one resource, for each way of writing a capacity.
#[derive(Clone, Copy, Default)]
struct SiblingTotals {
    percent: f64,
    weight: f64,
    amount: f64,
}

impl SiblingTotals {
    fn add(&mut self, capacity: Capacity) {
        match capacity {
            Capacity::Percent(percent) => self.percent += percent,
            Capacity::Weight(weight) => self.weight += weight,
            Capacity::Amount(amount) => self.amount += amount,
        }
    }

    fn is_relative(self) -> bool {
        self.percent > 0.0 || self.weight > 0.0
    }

    /// Returns a queue's fraction of what the absolute amounts leave. Percentages are served first,
    /// and weights share the rest.
    fn fraction(self, capacity: Capacity) -> f64 {
        match capacity {
            Capacity::Percent(percent) => percent / self.percent.max(100.0),
            Capacity::Weight(weight) if weight > 0.0 => {
                (1.0 - self.percent / 100.0).max(0.0) * weight / self.weight
            }
            Capacity::Weight(_) | Capacity::Amount(_) => 0.0,
        }
    }

    /// Returns `None` for a percentage of the cluster less an absolute amount, which no bound can
    /// express.
    fn guarantee(self, capacity: Capacity, parent: Option<Bound>) -> Option<Bound> {
        match (capacity, parent) {
            (Capacity::Amount(amount), _) => Some(Bound::Amount(amount as u64)),
            (_, Some(Bound::Amount(all))) => {
                let left = Bound::Amount(all.saturating_sub(self.amount as u64));
                Some(scaled(left, self.fraction(capacity)))
            }
            (_, Some(all)) if self.amount == 0.0 => Some(scaled(all, self.fraction(capacity))),
            _ => None,
        }
    }

    /// YARN shares spare room in proportion to the guarantees, so those become the weights.
    fn weight(self, capacity: Capacity) -> f64 {
        rounded(match capacity {
            Capacity::Weight(weight) if self.percent == 0.0 && self.amount == 0.0 => weight,
            Capacity::Amount(amount) if amount > 0.0 && self.is_relative() => 1.0,
            Capacity::Amount(amount) if amount > 0.0 => 100.0 * amount / self.amount,
            _ => 100.0 * self.fraction(capacity),
        })
    }

    fn inconsistency(self, parent: Option<Bound>) -> Option<String> {
        let percent = rounded(self.percent);
        let is_whole = (self.percent - 100.0).abs() <= 0.05;
        Some(match parent {
            Some(Bound::Amount(all)) if self.amount > all as f64 => {
                "these queues are guaranteed more than their parent, which YARN refuses".into()
            }
            Some(Bound::Percent(_)) if self.amount > 0.0 && self.is_relative() => {
                "beside absolute capacities, the others become weights alone, with no min".into()
            }
            _ if percent > 100.0 && !is_whole => {
                format!("the capacities total {percent}%, which YARN refuses; they are scaled down")
            }
            _ if percent > 0.0 && !is_whole && self.weight == 0.0 && self.amount == 0.0 => {
                format!("the capacities total {percent}%, which YARN refuses; they are kept")
            }
            _ => return None,
        })
    }
}

impl CapacityConverter<'_> {
    /// Divides a parent's guarantee among the `children` that `list` names.
    pub fn divide(
        &mut self,
        parent: &Bounds,
        children: &[Name],
        list: &Setting,
    ) -> Result<Vec<Allotment>> {
        // Percentages, weights and amounts may be mixed here, whatever this setting says.
        self.unread.take(&global("legacy-queue-mode.enabled"));
        let capacities = children.iter().map(|child| self.capacity(child, list));
        let capacities = capacities.collect::<Result<Vec<_>>>()?;
        let mut totals: BTreeMap<&Name, SiblingTotals> = BTreeMap::new();
        for (resource, capacity) in capacities.iter().flatten() {
            totals.entry(resource).or_default().add(*capacity);
        }
        let of_parent = |resource: &Name| parent.0.get(resource).copied();
        let inconsistencies = totals
            .iter()
            .filter_map(|(resource, totals)| totals.inconsistency(of_parent(resource)));
        self.warnings.extend(inconsistencies.map(|why| list.warning(why)));

        let allot = |by_resource: &Capacities| {
            let min = by_resource.iter().filter_map(|(resource, capacity)| {
                let bound = totals[resource].guarantee(*capacity, of_parent(resource))?;
                bound.is_positive().then(|| (resource.clone(), bound))
            });
            let leading = by_resource.get_key_value(MEMORY).or(by_resource.first_key_value());
            let weight =
                leading.map_or(0.0, |(resource, capacity)| totals[resource].weight(*capacity));
            Ok(Allotment { weight, min: list.bounds(min)? })
        };
        capacities.iter().map(allot).collect()
    }

    fn capacity(&mut self, queue: &str, list: &Setting) -> Result<Capacities> {
        let Some(setting) = self.unread.take(&key(queue, "capacity")) else {
            self.warnings
                .push(list.warning(format!("{queue} has no capacity, so it is owed nothing")));
            return Ok(Capacities::new());
        };
        self.parse_capacities(&setting)
    }

    /// Returns only the bounds that are tighter than `ceiling`, the parent's maximum.
    pub fn maximum(&mut self, queue: &str, min: &Bounds, ceiling: &Bounds) -> Result<Bounds> {
        let setting = self.unread.take(&key(queue, "maximum-capacity"));
        let Some(setting) = setting.filter(|it| it.number().ok() != Some(-1.0)) else {
            return Ok(Bounds::default());
        };
        let mut max = Vec::new();
        for (resource, capacity) in self.parse_capacities(&setting)? {
            let above = ceiling.0.get(&resource).copied().unwrap_or(Bound::Percent(100.0));
            let most = match capacity {
                Capacity::Percent(100.0) => continue,
                Capacity::Percent(percent) => scaled(above, percent / 100.0),
                Capacity::Amount(amount) => Bound::Amount(amount as u64),
                Capacity::Weight(_) => return Err(setting.refuse("a maximum cannot be a weight")),
            };
            let is_over = |least: &Bound| {
                std::mem::discriminant(least) == std::mem::discriminant(&most)
                    && least.of(100) > most.of(100)
            };
            if min.0.get(&resource).is_some_and(is_over) {
                self.warnings.push(setting.warning("is under the queue's capacity, and wins"));
            }
            max.push((resource, most));
        }
        setting.bounds(max)
    }

    fn parse_capacities(&self, setting: &Setting) -> Result<Capacities> {
        let unreadable = || setting.is_not(SPELLINGS);
        let Some(items) = setting.value.strip_prefix('[').and_then(|it| it.strip_suffix(']'))
        else {
            let capacity = relative(&setting.value, "").ok_or_else(unreadable)?;
            return Ok(self.resources.iter().map(|name| (name.clone(), capacity)).collect());
        };
        let mut by_resource = Capacities::new();
        for item in items.split(',').filter(|item| !item.trim().is_empty()) {
            let (name, value) = item.split_once('=').ok_or_else(unreadable)?;
            let name = setting.name_of("resource", from_yarn(name.trim()))?;
            let value = value.trim();
            let capacity = relative(value, "%").or_else(|| amount(value, &*name == MEMORY));
            by_resource.insert(name, capacity.ok_or_else(unreadable)?);
        }
        by_resource
            .retain(|name, capacity| (&**name, *capacity) != (MEMORY, Capacity::Amount(0.0)));
        Ok(by_resource)
    }
}

fn relative(text: &str, percent_sign: &str) -> Option<Capacity> {
    let up_to =
        |number: &str, most| number.trim().parse().ok().filter(|it| (0.0..=most).contains(it));
    match text.strip_suffix('w') {
        Some(weight) => up_to(weight, 10_000.0).map(Capacity::Weight),
        None => up_to(text.strip_suffix(percent_sign)?, 100.0).map(Capacity::Percent),
    }
}

/// Memory is in units of 2^20 bytes unless it has one of its own.
fn amount(text: &str, is_memory: bool) -> Option<Capacity> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = match &text[number.len()..] {
        "" if is_memory => "Mi",
        unit => unit,
    };
    let power = |units: [&str; 6]| units.iter().position(|it| *it == unit).map(|it| it as i32);
    let decimal = power(["", "k", "M", "G", "T", "P"]).map(|power| 1000f64.powi(power));
    let binary = power(["", "Ki", "Mi", "Gi", "Ti", "Pi"]).map(|power| 1024f64.powi(power));
    let factor = decimal.or(binary)? / if is_memory { 1024.0 * 1024.0 } else { 1.0 };
    let amount = (number.trim().parse::<u64>().ok()? as f64 * factor).floor();
    (amount <= limits::AMOUNT as f64).then_some(Capacity::Amount(amount))
}

fn scaled(bound: Bound, fraction: f64) -> Bound {
    match bound {
        Bound::Amount(amount) => Bound::Amount(rounded(amount as f64 * fraction) as u64),
        Bound::Percent(percent) => Bound::Percent(rounded(percent * fraction)),
    }
}

/// Rounds to six decimal places, which hides floating-point error.
fn rounded(number: f64) -> f64 {
    (number * 1e6).round() / 1e6
}
