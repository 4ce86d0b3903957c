//! Resources by name, as callers and the log spell them.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use utoipa::ToSchema;

use super::limits;
use super::name::{Name, excerpt};

pub const MEMORY: &str = "memory_mb";
pub const VCORES: &str = "vcores";

/// Whole amounts by resource name. A missing name is zero.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, ToSchema)]
#[schema(value_type = BTreeMap<String, u64>, example = json!({"memory_mb": 2048, "vcores": 2}))]
pub struct Resources(Arc<[(Name, u64)]>);

/// Sums of resources by name, which may pass the limit on any one amount.
pub type Totals = BTreeMap<Name, u64>;

/// Fractional amounts by resource name.
pub type Portion = BTreeMap<Name, f64>;

impl Resources {
    pub fn iter(&self) -> impl Iterator<Item = (&Name, u64)> {
        self.0.iter().map(|(name, amount)| (name, *amount))
    }

    pub fn get(&self, resource: &str) -> u64 {
        self.iter().find(|(name, _)| ***name == *resource).map_or(0, |(_, amount)| amount)
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> + Clone {
        self.0.iter().map(|(name, _)| name)
    }

    /// Every resource but memory and vcores, which always have a position.
    pub fn special(&self) -> impl Iterator<Item = (&Name, u64)> {
        self.iter().filter(|(name, _)| ![MEMORY, VCORES].contains(&&***name))
    }

    pub fn without(&self, is_dropped: impl Fn(&Name) -> bool) -> Self {
        self.0.iter().filter(|(name, _)| !is_dropped(name)).cloned().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<(Name, u64)> for Resources {
    /// Zeros are dropped, so that equal resources compare equal however they were spelled.
    fn from_iter<I: IntoIterator<Item = (Name, u64)>>(amounts: I) -> Self {
        let mut amounts: Vec<_> = amounts.into_iter().filter(|(_, amount)| *amount > 0).collect();
        amounts.sort();
        Self(amounts.into())
    }
}

impl fmt::Debug for Resources {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl Serialize for Resources {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let amounts =
            deserializer.deserialize_map(ResourceMapVisitor::<WholeAmount>(PhantomData))?;
        Ok(amounts.into_iter().map(|(name, WholeAmount(amount))| (name, amount)).collect())
    }
}

/// A queue's `min` or `max`: for each resource an amount, or a percentage of the cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
#[schema(example = json!({"memory_mb": "50%", "gpu": 4}))]
pub struct Bounds(pub BTreeMap<Name, Bound>);

impl<'de> Deserialize<'de> for Bounds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(
            deserializer.deserialize_map(ResourceMapVisitor(PhantomData))?.into_iter().collect(),
        ))
    }
}

/// A whole amount, or a percentage of the cluster such as `50%`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(untagged)]
pub enum Bound {
    Amount(u64),
    #[schema(value_type = String)]
    #[serde(serialize_with = "percent_as_text")]
    Percent(f64),
}

fn percent_as_text<S: Serializer>(percent: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{percent}%"))
}

impl Bound {
    pub fn of(self, cluster_total: u64) -> f64 {
        match self {
            Self::Amount(amount) => amount as f64,
            Self::Percent(percent) => cluster_total as f64 * percent / 100.0,
        }
    }

    pub fn is_positive(self) -> bool {
        self.of(1) > 0.0
    }
}

impl<'de> Deserialize<'de> for Bound {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(BoundVisitor { or_percent: true })
    }
}

struct WholeAmount(u64);

impl<'de> Deserialize<'de> for WholeAmount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.deserialize_any(BoundVisitor { or_percent: false })? {
            Bound::Amount(amount) => Ok(Self(amount)),
            Bound::Percent(_) => unreachable!("a percentage was not allowed"),
        }
    }
}

struct BoundVisitor {
    or_percent: bool,
}

impl de::Visitor<'_> for BoundVisitor {
    type Value = Bound;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a whole number from 0 to {}", limits::AMOUNT)?;
        if self.or_percent {
            write!(f, ", or a percentage from \"0%\" to \"{}%\"", limits::PERCENT)?;
        }
        Ok(())
    }

    fn visit_u64<E: de::Error>(self, amount: u64) -> Result<Bound, E> {
        if amount > limits::AMOUNT {
            return Err(E::invalid_value(de::Unexpected::Unsigned(amount), &self));
        }
        Ok(Bound::Amount(amount))
    }

    fn visit_i64<E: de::Error>(self, amount: i64) -> Result<Bound, E> {
        match u64::try_from(amount) {
            Ok(amount) => self.visit_u64(amount),
            Err(_) => Err(E::invalid_value(de::Unexpected::Signed(amount), &self)),
        }
    }

    /// Many languages write a computed whole number as `2048.0`.
    fn visit_f64<E: de::Error>(self, amount: f64) -> Result<Bound, E> {
        if amount.fract() != 0.0 || !(0.0..=limits::AMOUNT as f64).contains(&amount) {
            return Err(E::invalid_value(de::Unexpected::Float(amount), &self));
        }
        Ok(Bound::Amount(amount as u64))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Bound, E> {
        let percent = text.trim().strip_suffix('%').and_then(|number| number.trim().parse().ok());
        percent
            .filter(|percent| self.or_percent && (0.0..=limits::PERCENT).contains(percent))
            .map(Bound::Percent)
            .ok_or_else(|| E::invalid_value(de::Unexpected::Other(&excerpt(text)), &self))
    }
}

/// Reads a map keyed by resource name, stopping at the first name past the limit.
struct ResourceMapVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for ResourceMapVisitor<T> {
    type Value = Vec<(Name, T)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("amounts by resource name, such as {\"memory_mb\": 2048, \"vcores\": 2}")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut entries: Self::Value = Vec::new();
        while let Some(name) = map.next_key::<Name>()? {
            check_resource_name(&name).map_err(de::Error::custom)?;
            if entries.iter().any(|(seen, _)| *seen == name) {
                return Err(de::Error::custom(format!("{name} is given twice")));
            }
            if entries.len() == limits::RESOURCE_NAMES {
                let limit = limits::RESOURCE_NAMES;
                return Err(de::Error::custom(format!("has more than {limit} resource names")));
            }
            entries.push((name, map.next_value()?));
        }
        Ok(entries)
    }
}

pub fn check_resource_name(name: &str) -> Result<(), String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_-./:".contains(c);
    if name.len() > limits::RESOURCE_NAME_BYTES || !name.chars().all(allowed) {
        return Err(format!(
            "{} is not a resource name: use up to {} letters, digits and _ - . / :",
            excerpt(name),
            limits::RESOURCE_NAME_BYTES
        ));
    }
    Ok(())
}
