//! The `at` parameter, which rewinds a read.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};

use crate::cluster::{Seq, Time, excerpt};

/// A moment in the log.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(untagged)]
pub enum At {
    /// The moment just after this event.
    Seq(Seq),
    Time(Time),
}

impl FromStr for At {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let neither = |_| {
            format!(
                "{} is neither an event's seq nor an RFC 3339 time such as 2026-01-05T10:00:00Z",
                excerpt(text)
            )
        };
        text.parse().map(Self::Seq).or_else(|_| text.parse().map(Self::Time).map_err(neither))
    }
}

impl<'de> Deserialize<'de> for At {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected an event's seq or an RFC 3339 time")]
        enum Written {
            Seq(Seq),
            Text(String),
        }
        match Written::deserialize(deserializer)? {
            Written::Seq(seq) => Ok(Self::Seq(seq)),
            Written::Text(text) => text.parse().map_err(serde::de::Error::custom),
        }
    }
}
