//! Reads numbers, lists and resources as every generation of YARN's REST API spells them.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::{Deserialize, Deserializer, de};
use utoipa::ToSchema;

use super::resource_name::from_yarn;
use crate::cluster::{MEMORY, Resources, VCORES};

/// A whole number, which may be written as a string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Number(pub i64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a whole number")]
        enum Written {
            Plain(i64),
            Text(String),
        }
        match Written::deserialize(deserializer)? {
            Written::Plain(number) => Ok(Self(number)),
            Written::Text(text) => text.parse().map(Self).map_err(|_| {
                de::Error::invalid_value(de::Unexpected::Str(&text), &"a whole number")
            }),
        }
    }
}

/// A boolean, which may be written as a string.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flag(pub bool);

impl<'de> Deserialize<'de> for Flag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            value if value == true || value == "true" => Ok(Self(true)),
            value if value == false || value == "false" => Ok(Self(false)),
            _ => Err(de::Error::custom("expected true or false")),
        }
    }
}

/// A list. A single item may come without brackets, and an empty list may be `null`.
#[derive(Clone, Debug)]
pub struct Many<T>(pub Vec<T>);

impl<T> Default for Many<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Many<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Items<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Items<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a list of objects")
            }

            fn visit_unit<E>(self) -> Result<Vec<T>, E> {
                Ok(Vec::new())
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, item: A) -> Result<Vec<T>, A::Error> {
                Ok(vec![T::deserialize(MapAccessDeserializer::new(item))?])
            }
        }

        deserializer.deserialize_any(Items(PhantomData)).map(Self)
    }
}

/// Amounts by our resource names. YARN's can be negative: it reports -1 for a hidden value, and
/// less than no room on an overfull node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SignedAmounts(pub BTreeMap<String, i64>);

impl SignedAmounts {
    pub fn basic(memory: Number, vcores: Number) -> Self {
        Self([(MEMORY.into(), memory.0), (VCORES.into(), vcores.0)].into())
    }

    pub fn set(&mut self, yarn_name: &str, amount: Number) {
        self.0.insert(from_yarn(yarn_name).to_string(), amount.0);
    }

    pub fn add(&mut self, other: &Self, times: i64) {
        for (name, amount) in &other.0 {
            let sum = self.0.entry(name.clone()).or_default();
            *sum = sum.saturating_add(amount.saturating_mul(times));
        }
    }

    /// Returns the smaller of the two amounts in each resource, where that is positive.
    pub fn overlap(&self, other: &Self) -> Self {
        let least = |(name, amount): (&String, &i64)| {
            Some((name.clone(), *amount.min(other.0.get(name)?))).filter(|(_, it)| *it > 0)
        };
        Self(self.0.iter().filter_map(least).collect())
    }

    /// Returns the positive amounts, validated like any that a caller sends.
    pub fn resources(&self) -> Result<Resources, String> {
        let positive = self.0.iter().filter(|(_, amount)| **amount > 0);
        let entries = positive.map(|(name, amount)| (name.as_str(), *amount));
        Resources::deserialize(de::value::MapDeserializer::new(entries))
            .map_err(|why: de::value::Error| why.to_string())
    }
}

/// The size of a container, as YARN writes it.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Capability {
    /// In MiB.
    #[serde(alias = "memory_mb")]
    #[schema(value_type = Option<u64>)]
    memory: Option<Number>,
    #[serde(alias = "virtualCores", alias = "vcores", alias = "v_cores", alias = "virtual_cores")]
    #[schema(value_type = Option<u64>)]
    v_cores: Option<Number>,
    /// Other resources: `{"resourceInformation": [{"name": "yarn.io/gpu", "value": 1}]}`.
    #[serde(alias = "resource_informations")]
    #[schema(value_type = Option<Object>)]
    resource_informations: Option<Informations>,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: Unknown,
}

/// The fields that were not read. A caller is refused for them, and a newer YARN is not.
pub type Unknown = BTreeMap<String, serde_json::Value>;

#[derive(Clone, Debug, Deserialize)]
struct Informations {
    #[serde(default, rename = "resourceInformation", alias = "resource_information")]
    items: Many<Information>,
}

#[derive(Clone, Debug, Deserialize)]
struct Information {
    name: String,
    value: Number,
}

impl Capability {
    pub fn amounts(&self) -> SignedAmounts {
        let mut amounts = SignedAmounts::default();
        for Information { name, value } in
            self.resource_informations.iter().flat_map(|it| &it.items.0)
        {
            amounts.set(name, *value);
        }
        for (name, amount) in [(MEMORY, self.memory), (VCORES, self.v_cores)] {
            amounts.0.extend(amount.map(|amount| (name.into(), amount.0)));
        }
        amounts
    }
}
