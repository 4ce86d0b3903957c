//! What the mirror reads of a ResourceManager's replies, from Hadoop 2.6 on.

use std::fmt;

use serde::{Deserialize, Deserializer, de};

use crate::cluster::Name;
use crate::yarn::rows::Row;
use crate::yarn::wire::{Capability, Flag, Many, Number, SignedAmounts};

/// Declares a reply that is a list, with or without the object that wraps it. Any other object,
/// such as a gateway's error, must not pass for an empty cluster.
macro_rules! lists {
    ($($name:ident: $outer:literal / $inner:literal of $item:ty;)*) => {$(
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            #[serde(rename = $outer)]
            wrapped: Option<Box<Self>>,
            #[serde(default, rename = $inner)]
            items: Many<$item>,
        }

        impl $name {
            pub fn items(self) -> Vec<$item> {
                self.wrapped.map_or(self.items.0, |wrapped| wrapped.items())
            }
        }
    )*};
}

lists! {
    Nodes: "nodes" / "node" of Node;
    Apps: "apps" / "app" of App;
    Attempts: "appAttempts" / "appAttempt" of Attempt;
    Containers: "containers" / "container" of Container;
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    pub id: String,
    pub rack: Option<String>,
    state: String,
    #[serde(rename = "usedMemoryMB")]
    used_memory: Number,
    #[serde(rename = "availMemoryMB")]
    free_memory: Number,
    used_virtual_cores: Number,
    available_virtual_cores: Number,
    /// These two come from a fork of Hadoop that had GPUs before Hadoop had resource types.
    #[serde(rename = "usedGPUs")]
    used_gpus: Number,
    #[serde(rename = "availableGPUs")]
    free_gpus: Number,
    used_resource: Option<Capability>,
    available_resource: Option<Capability>,
    total_resource: Option<Capability>,
}

impl Node {
    pub fn is_live(&self) -> bool {
        matches!(&*self.state, "RUNNING" | "DECOMMISSIONING")
    }

    pub fn is_decommissioning(&self) -> bool {
        self.state == "DECOMMISSIONING"
    }

    pub fn used(&self) -> SignedAmounts {
        let basic = SignedAmounts::basic(self.used_memory, self.used_virtual_cores);
        with_custom_resources(basic, self.used_gpus, self.used_resource.as_ref())
    }

    pub fn capacity(&self) -> SignedAmounts {
        if let Some(total) = &self.total_resource {
            return total.amounts();
        }
        let basic = SignedAmounts::basic(self.free_memory, self.available_virtual_cores);
        let mut capacity =
            with_custom_resources(basic, self.free_gpus, self.available_resource.as_ref());
        capacity.add(&self.used(), 1);
        capacity
    }
}

fn with_custom_resources(
    mut basic: SignedAmounts,
    gpus: Number,
    typed: Option<&Capability>,
) -> SignedAmounts {
    basic.set("yarn.io/gpu", gpus);
    basic.0.extend(typed.into_iter().flat_map(|typed| typed.amounts().0));
    basic
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct App {
    pub id: Name,
    pub user: Option<String>,
    pub queue: Option<String>,
    state: String,
    #[serde(default)]
    pub started_time: Number,
    #[serde(default, rename = "allocatedMB")]
    memory: Number,
    #[serde(default, rename = "allocatedVCores")]
    vcores: Number,
    #[serde(default)]
    running_containers: Number,
    #[serde(default)]
    unmanaged_application: Flag,
    #[serde(default)]
    pub resource_requests: Many<Row>,
}

impl App {
    pub fn is_live(&self) -> bool {
        matches!(&*self.state, "ACCEPTED" | "RUNNING")
    }

    pub fn is_running(&self) -> bool {
        self.state == "RUNNING"
    }

    pub fn has_containers(&self) -> bool {
        self.running_containers.0 > 0
    }

    pub fn usage(&self) -> SignedAmounts {
        SignedAmounts::basic(self.memory, self.vcores)
    }

    /// Whether the app's master has yet to start. Until then, any ask is for the master.
    pub fn awaits_master(&self) -> bool {
        !self.unmanaged_application.0 && !self.is_running() && !self.has_containers()
    }

    /// Whether the app's master must be running, and yet the caller is shown no container.
    pub fn is_hidden(&self) -> bool {
        !self.unmanaged_application.0 && self.is_running() && !self.has_containers()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Attempt {
    pub id: Number,
    /// This is missing before Hadoop 2.9, as is the list of containers.
    pub app_attempt_id: Option<String>,
    /// The container of the app's master.
    pub container_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Container {
    pub container_id: Name,
    assigned_node_id: Option<Name>,
    node_id: Option<Name>,
    #[serde(default, rename = "allocatedMB")]
    memory: Number,
    #[serde(default, rename = "allocatedVCores")]
    vcores: Number,
    #[serde(default)]
    pub started_time: Number,
    container_state: Option<String>,
    allocated_resources: Option<Entries>,
}

impl Container {
    pub fn is_live(&self) -> bool {
        self.container_state.as_deref() != Some("COMPLETE")
    }

    pub fn node(&self) -> Option<&Name> {
        self.assigned_node_id.as_ref().or(self.node_id.as_ref())
    }

    pub fn size(&self) -> SignedAmounts {
        let mut size = SignedAmounts::basic(self.memory, self.vcores);
        for Entry { key, value } in self.allocated_resources.iter().flat_map(|it| &it.0) {
            size.set(key, *value);
        }
        size
    }
}

#[derive(Deserialize)]
struct Entry {
    key: String,
    value: Number,
}

/// A Java map: a list of entries, an object that has them under `entry` (a key that Jersey may
/// repeat), or a plain object.
struct Entries(Vec<Entry>);

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new()))
    }
}

impl<'de> de::Visitor<'de> for Entries {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("amounts by resource name")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Self, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(list)).map(Self)
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match &*key {
                "entry" => self.0.extend(map.next_value::<Many<Entry>>()?.0),
                _ => self.0.push(Entry { key, value: map.next_value()? }),
            }
        }
        Ok(self)
    }
}
