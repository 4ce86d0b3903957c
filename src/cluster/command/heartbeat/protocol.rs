//! The wire types of the node protocol: a heartbeat, and the orders that answer it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::cluster::log::{Beat, KillCause, Labels, Payload};
use crate::cluster::types::{ConflictKind, Name, Refusal, Resources, Span, Time};

/// Everything on a node now. Unknown fields are ignored, so that a newer agent can talk to an
/// older service.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Heartbeat {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rack: Option<Name>,
    pub capacity: Resources,
    /// The host name or IP address at which the members of a gang reach each other here. The
    /// default is the node's id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<Name>,
    /// What requests may require of it, such as `{"gpu_model": "a100"}`.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[schema(value_type = BTreeMap<String, String>)]
    pub labels: Labels,
    /// How often the node reports. If it misses ten heartbeats it is unresponsive, and is given
    /// nothing new until the next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<Span>,
    /// Names the agent, and outlasts its restarts. Another is refused until this one is unresponsive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance: Option<Name>,
    /// Changes when the agent restarts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub boot: Option<Name>,
    /// Rises with each heartbeat under one `boot`, so that a late one is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(format = "uint64")]
    pub seq: Option<u64>,
    /// Every container on the node, from the moment that its `start` arrived.
    pub containers: Vec<Reported>,
    /// Exit codes, and containers that came and went since the last heartbeat. Repeat an entry
    /// until a heartbeat is answered with 200.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exited: Vec<Exit>,
    /// The node is shutting down. Once `exited` is recorded it is given up, as by `DELETE`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub leaving: bool,
    /// What it lists is meant to run, so it is adopted even if the service had given it up.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub authoritative: bool,
}

impl Heartbeat {
    pub fn beat(&self) -> Option<Beat> {
        self.seq.map(|seq| Beat { boot: self.boot.clone(), seq })
    }

    /// Refuses a heartbeat that is older than `seen`, under the same boot.
    pub fn check_not_before(&self, seen: Option<&Beat>) -> Result<(), Refusal> {
        match (self.seq, seen.filter(|seen| seen.boot == self.boot)) {
            (Some(seq), Some(seen)) if seq < seen.seq => Err(Refusal::conflict(
                ConflictKind::Overtaken,
                "seq",
                format!("{seq} is late: {} was seen under this boot", seen.seq),
            )),
            _ => Ok(()),
        }
    }
}

/// Only `id` is needed for a container that the service placed. Any other is adopted from the rest.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Reported {
    pub id: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app: Option<Name>,
    /// The `user` of its `start`. It is then adopted for no other user's app.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<Name>,
    /// With `index`, the unit that it was started for, which is then not started a second time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub master: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// When it last saved its work. Only the time since then is at stake if it is preempted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpointed_at: Option<Time>,
    /// It is no victim for as long as it is listed with this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub protected: bool,
    /// If it is ordered killed, by when it will have exited. `kill_timeout` then counts from that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gone_by: Option<Time>,
}

impl Reported {
    pub fn by_id(id: Name) -> Self {
        Self {
            id,
            app: None,
            user: None,
            request: None,
            index: None,
            resources: None,
            master: false,
            started_at: None,
            protected: false,
            gone_by: None,
            checkpointed_at: None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Exit {
    pub id: Name,
    #[serde(default)]
    pub exit_code: Option<i64>,
    /// The node cut it short, so that a code other than 0 is no failure of its own: it passed on a
    /// warning that has been lifted since, or it was shut down.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
    /// When it last saved its work, which is often just before it exits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpointed_at: Option<Time>,
    /// The most memory that it used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(format = "uint64")]
    pub peak_memory_mb: Option<u64>,
    /// The node killed it for using more memory than it asked for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub over_memory: bool,
    /// The node will not start it. If no heartbeat has listed it, its unit is pending again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refused: bool,
}

impl Exit {
    pub fn with_code(id: Name, code: impl Into<Option<i64>>) -> Self {
        Self {
            id,
            exit_code: code.into(),
            refused: false,
            interrupted: false,
            checkpointed_at: None,
            peak_memory_mb: None,
            over_memory: false,
        }
    }
}

/// What a node must do. Each order is repeated until a heartbeat shows it carried out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Orders {
    pub start: Vec<StartOrder>,
    /// A warning that is no longer listed has been lifted.
    pub warn: Vec<WarnOrder>,
    pub kill: Vec<KillOrder>,
    /// Somebody waits for output that this node keeps. It is left out unless it is true.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub output_wanted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StartOrder {
    pub id: Name,
    pub app: Name,
    /// The app's user. It is there only if a token proved who that is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<Name>,
    pub request: Name,
    /// Which of the request's units this is. A requeued unit keeps its index.
    pub index: u32,
    pub resources: Resources,
    #[schema(value_type = Option<Value>)]
    pub payload: Option<Payload>,
    /// It is there only for a member or an elastic unit of a gang.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gang: Option<Rendezvous>,
}

/// How one container of a gang finds the others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Rendezvous {
    /// The members count from 0. An elastic unit's rank is `world_size` or more.
    pub rank: u32,
    /// How many members there are.
    pub world_size: u32,
    /// The address of the node of rank 0.
    pub master_addr: Name,
    /// No other gang is given this port on that node.
    pub master_port: u16,
    /// The address of each member's node, by rank.
    pub peers: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WarnOrder {
    pub id: Name,
    pub kill_at: Time,
    /// This is `preempted`, `drained`, `time_limit`, `gang` or `app_finished`.
    #[serde(default = "unknown_cause", deserialize_with = "any_cause")]
    #[schema(required)]
    pub cause: KillCause,
    /// Null unless the cause is `preempted`.
    pub preemption: Option<Uuid>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct KillOrder {
    pub id: Name,
    #[serde(deserialize_with = "any_cause")]
    pub cause: KillCause,
    pub preemption: Option<Uuid>,
}

/// An agent that is upgraded under a warned job reads the order that the earlier one saved.
fn unknown_cause() -> KillCause {
    KillCause::Unknown
}

/// An agent must still obey a later service, which may have causes that it does not know.
fn any_cause<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<KillCause, D::Error> {
    let word = serde_json::Value::deserialize(deserializer)?;
    Ok(KillCause::deserialize(word).unwrap_or(KillCause::Unknown))
}
