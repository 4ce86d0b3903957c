//! An event of the log. The service always sends every field, but a client needs neither the actor
//! nor the hashes to replay it.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::cluster::{Seq, Time};
use crate::store::LogEntry;

/// One entry of the log.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Event)]
pub struct EventView {
    #[schema(value_type = u64)]
    pub seq: Seq,
    pub at: Time,
    /// Later releases may add types.
    #[serde(rename = "type")]
    pub kind: String,
    /// The version of the format of `data`.
    pub version: u32,
    /// A token's name, `scheduler` or `anonymous`.
    #[serde(default)]
    #[schema(required = true)]
    pub actor: String,
    /// Byte for byte as it is stored and hashed.
    #[schema(value_type = Object)]
    pub data: Box<RawValue>,
    #[serde(default)]
    #[schema(required = true)]
    pub hash: String,
    #[serde(default)]
    #[schema(required = true)]
    pub prev_hash: String,
}

impl From<LogEntry> for EventView {
    fn from(entry: LogEntry) -> Self {
        let at = entry.at();
        let LogEntry { seq, kind, version, actor, data, hash, prev_hash, .. } = entry;
        // An auditor needs to see a damaged entry too, so what is not JSON is shown as a string.
        let data = serde_json::from_str(&data).or_else(|_| serde_json::value::to_raw_value(&data));
        Self { seq, at, kind, version, actor, data: data.unwrap_or_default(), hash, prev_hash }
    }
}

/// The columns by which a stored event is searched are not sent, and stay empty.
impl From<EventView> for LogEntry {
    fn from(view: EventView) -> Self {
        let EventView { seq, at, kind, version, actor, data, hash, prev_hash } = view;
        let (at_millis, data) = (at.millis(), data.get().into());
        Self { seq, at_millis, kind, version, actor, data, prev_hash, hash, app: None, node: None }
    }
}
