//! A container's output, on its way from its node through the service to a reader.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::cluster::Name;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum OutputStream {
    #[default]
    Stdout,
    Stderr,
}

impl OutputStream {
    pub const BOTH: [Self; 2] = [Self::Stdout, Self::Stderr];

    pub fn name(self) -> &'static str {
        match self {
            Self::Stdout => "stdout",
            Self::Stderr => "stderr",
        }
    }
}

/// A part of one stream of a container's output.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct OutputChunk {
    /// Where `data` begins. It is 0 if the job has cut the stream shorter than the offset asked for.
    #[schema(format = "uint64")]
    pub offset: u64,
    /// The bytes, in base64.
    #[serde(with = "base64_text")]
    #[schema(value_type = String, format = Byte)]
    pub data: Vec<u8>,
    /// How many bytes the whole stream has so far.
    #[schema(format = "uint64")]
    pub size: u64,
}

impl OutputChunk {
    pub const MAX_BYTES: u32 = 512 << 10;

    /// The offset of the chunk after this one.
    pub fn end(&self) -> u64 {
        self.offset.saturating_add(self.data.len() as u64)
    }
}

/// What a reader wants of a node.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct OutputRead {
    pub id: Uuid,
    pub container: Name,
    pub app: Name,
    /// Null if the container was adopted without its unit.
    pub index: Option<u32>,
    pub stream: OutputStream,
    #[schema(format = "uint64")]
    pub offset: u64,
    /// The most bytes to send.
    pub limit: u32,
}

/// A node's answer to a read. With neither `chunk` nor `error`, the node has no such output.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct OutputDelivery {
    /// The `id` of the read. A node that has none to answer yet leaves it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read: Option<Uuid>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chunk: Option<OutputChunk>,
    /// Why the output is there and cannot be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct NextRead {
    /// Null if no reader waits.
    pub next: Option<OutputRead>,
}

mod base64_text {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
        bytes.map_err(|why| de::Error::custom(format!("is not base64: {why}")))
    }
}
