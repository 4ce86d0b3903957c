//! The manifest, which describes a snapshot's parts. It is written last, and so marks the snapshot
//! as complete. Log messages call it the seal.

use serde::{Deserialize, Serialize};

use crate::cluster::snapshot::FORMAT;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// The hash of the event that the snapshot follows.
    pub hash: String,
    pub bytes: u64,
    /// Each part has its own checksum, so that no part is decoded before it is checked.
    pub checksums: Vec<String>,
}

impl Manifest {
    /// The format is read first, since a manifest of another format may have other fields.
    pub fn read(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct AnyFormat {
            format: u32,
        }
        let unreadable = |why| format!("its seal cannot be read: {why}");
        match serde_json::from_str::<AnyFormat>(text).map_err(unreadable)?.format {
            FORMAT => serde_json::from_str(text).map_err(unreadable),
            other => Err(format!("it has format {other} and this release reads {FORMAT}")),
        }
    }
}
