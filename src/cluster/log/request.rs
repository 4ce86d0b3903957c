//! A request for containers, as it is sent and as it is logged.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::omitted::is_default;
use crate::cluster::types::{Name, Refusal, Resources, Span, each_once, limits};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RequestSpec {
    /// The size of each container. Not all zero.
    pub resources: Resources,
    /// The total ever wanted under this request's id, so that a retry cannot ask twice.
    #[schema(maximum = 1_000_000)]
    pub count: u32,
    /// So many of its units are members of the app's gang, which starts whole or not at all.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schema(maximum = 4_096)]
    pub min_count: u32,
    /// How long each container may run. It is then warned, and killed after its grace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_limit: Option<Span>,
    /// Higher is served first, within the app.
    #[serde(default)]
    pub priority: i32,
    /// Masters are served first and preempted last.
    #[serde(default)]
    pub master: bool,
    /// Whether a unit that is preempted, or lost with its node, is pending again.
    #[serde(default)]
    pub requeue: bool,
    /// It waits for room, and takes none from others. For a gang, that of its lead counts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub never_preempts: bool,
    /// The ids of its containers, by index. A unit that has none, or whose id is live, gets a UUID.
    /// Ids are shared by all tenants, so only an admin or a client for all of `root` may give any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub container_ids: Vec<Name>,
    #[serde(default, skip_serializing_if = "Locality::is_anywhere")]
    pub locality: Locality,
    /// Any JSON, handed to the node with each `start`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Value>)]
    pub payload: Option<Payload>,
}

/// Where a request would like to run, and how far from there it may.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[serde(default, deny_unknown_fields)]
pub struct Locality {
    pub nodes: BTreeSet<Name>,
    /// The racks of `nodes` are implied.
    pub racks: BTreeSet<Name>,
    pub relax_to: Level,
    /// For each of these labels, a node must have one of the values. This is never relaxed.
    #[serde(deserialize_with = "each_once", skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<Name, BTreeSet<Name>>,
    /// Nodes on which it never runs.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub avoid: BTreeSet<Name>,
    /// `rack`, or the key of a label. All of the app's gang runs on nodes with one value of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub same: Option<Name>,
}

/// A level of locality, from the tightest to the widest.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Node,
    Rack,
    #[default]
    Any,
}

impl Locality {
    /// The value of `same` that stands for a node's rack, and not for a label.
    pub const RACK: &str = "rack";

    pub fn is_anywhere(&self) -> bool {
        *self == Self::default()
    }

    /// The part of it where the rack or the label `same` has the value `domain`.
    pub(in crate::cluster) fn within(mut self, same: &Name, domain: &Name) -> Self {
        let only = BTreeSet::from([domain.clone()]);
        if **same == *Self::RACK {
            return Self { nodes: BTreeSet::new(), racks: only, relax_to: Level::Rack, ..self };
        }
        self.labels.insert(same.clone(), only);
        self
    }

    /// Whether there are nodes on which it may not run.
    pub fn has_hard_constraints(&self) -> bool {
        self.relax_to != Level::Any || !self.labels.is_empty() || !self.avoid.is_empty()
    }

    /// The levels at which the request may run, tightest first.
    pub fn levels(&self) -> &'static [Level] {
        let tightest = match (self.nodes.is_empty(), self.racks.is_empty()) {
            (false, _) => Level::Node,
            (true, false) => Level::Rack,
            (true, true) => Level::Any,
        };
        &[Level::Node, Level::Rack, Level::Any][tightest as usize..=self.relax_to as usize]
    }

    fn check(&self) -> Result<(), Refusal> {
        let values = self.labels.values().map(BTreeSet::len).sum::<usize>();
        let names = self.nodes.len() + self.racks.len() + self.avoid.len() + values;
        let why = match self.relax_to {
            _ if names > limits::LOCALITY_NAMES => {
                format!("names more than {} nodes, racks and label values", limits::LOCALITY_NAMES)
            }
            _ if self.labels.len() > limits::LABELS => {
                format!("requires more than {} labels", limits::LABELS)
            }
            _ if self.labels.values().any(BTreeSet::is_empty) => {
                "each of its labels needs at least one value".into()
            }
            Level::Node if !self.racks.is_empty() => {
                "racks cannot be used with relax_to \"node\"".into()
            }
            Level::Node if self.same.as_deref() == Some(Self::RACK) => {
                "same \"rack\" cannot be used with relax_to \"node\"".into()
            }
            Level::Node if self.nodes.is_empty() => "relax_to \"node\" needs nodes".into(),
            Level::Rack if self.nodes.is_empty() && self.racks.is_empty() => {
                "relax_to \"rack\" needs nodes or racks".into()
            }
            _ => return Ok(()),
        };
        Err(Refusal::invalid("locality", why))
    }
}

impl RequestSpec {
    /// A request with every other field at its default.
    pub fn new(resources: Resources, count: u32) -> Self {
        Self {
            resources,
            count,
            min_count: 0,
            time_limit: None,
            priority: 0,
            master: false,
            requeue: false,
            never_preempts: false,
            container_ids: Vec::new(),
            locality: Locality::default(),
            payload: None,
        }
    }

    pub fn payload_bytes(&self) -> usize {
        self.payload.as_ref().map_or(0, |payload| payload.0.get().len())
    }

    pub fn check(&self) -> Result<(), Refusal> {
        if self.resources.is_empty() {
            return Err(Refusal::invalid(
                "resources",
                "must ask for some of at least one resource",
            ));
        }
        if self.count > limits::UNITS_PER_REQUEST {
            let why = format!("{} is over the limit of {}", self.count, limits::UNITS_PER_REQUEST);
            return Err(Refusal::invalid("count", why));
        }
        if self.min_count > self.count {
            let why = format!("{} is more than its count of {}", self.min_count, self.count);
            return Err(Refusal::invalid("min_count", why));
        }
        if self.min_count == 0 && self.count > 0 && self.locality.same.is_some() {
            return Err(Refusal::invalid("locality.same", "is for a gang, and needs a min_count"));
        }
        if self.container_ids.len() > limits::CONTAINER_IDS {
            let why = format!("has more than {} ids", limits::CONTAINER_IDS);
            return Err(Refusal::invalid("container_ids", why));
        }
        if self.time_limit == Some(Span::ZERO) {
            return Err(Refusal::invalid("time_limit", "must be longer than 0s"));
        }
        let bytes = self.payload_bytes();
        if bytes > limits::PAYLOAD_BYTES {
            let why = format!("is {bytes} bytes long; the limit is {}", limits::PAYLOAD_BYTES);
            return Err(Refusal::invalid("payload", why));
        }
        if !self.payload.as_ref().is_none_or(Payload::is_portable) {
            let why = format!(
                "is nested more than {} deep, or has a number or an escape that JSON parsers refuse",
                limits::PAYLOAD_DEPTH
            );
            return Err(Refusal::invalid("payload", why));
        }
        self.locality.check()
    }
}

/// JSON that the scheduler carries without reading it, so that large numbers keep every digit.
#[derive(Clone, Debug, Serialize)]
pub struct Payload(Arc<RawValue>);

impl<'de> Deserialize<'de> for Payload {
    /// Line breaks are dropped, which in JSON changes nothing, so that an event is one line.
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let one_line = Box::<RawValue>::deserialize(deserializer)?.get().replace(['\n', '\r'], "");
        let json = RawValue::from_string(one_line).map_err(serde::de::Error::custom)?;
        Ok(Self(json.into()))
    }
}

impl Payload {
    fn value(&self) -> Option<Value> {
        serde_json::from_str(self.0.get()).ok()
    }

    /// A payload shares a reply with other tenants' orders, so every node must be able to parse it.
    fn is_portable(&self) -> bool {
        fn depth(value: &Value) -> usize {
            match value {
                Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
                Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
                _ => 0,
            }
        }
        self.value().is_some_and(|value| depth(&value) <= limits::PAYLOAD_DEPTH)
    }
}

impl PartialEq for Payload {
    /// A retry may order its keys differently.
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get() || self.value() == other.value()
    }
}
