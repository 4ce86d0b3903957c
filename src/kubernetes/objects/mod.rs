//! The little that we keep of each Kubernetes object. A cluster's pods would not fit in memory whole.

mod budget;
mod job;
mod node;
mod pod;
mod pod_needs;
pub mod resources;
mod selector;
mod volume;

use serde::Serialize;
use sha2::{Digest, Sha256};

pub use self::budget::Budget;
pub use self::job::{GangSize, Job};
pub use self::node::Node;
pub use self::pod::{Pod, WARNED_UNTIL, Whose};
pub use self::selector::{Labels, NodeTerms};
pub use self::volume::{Claim, Volume};
use crate::api::Named;
use crate::cluster::Name;

/// This leaves room within the limit on an id for a namespace, a suffix and a generation.
const NAME_BYTES: usize = 160;

/// An id that reads as `NAMESPACE/NAME`, and whose suffix tells namesakes apart.
pub fn id(namespace: &str, name: &str, suffix: &str) -> Name {
    let name: String = name.chars().filter(char::is_ascii_graphic).take(NAME_BYTES).collect();
    // In an app's id, a tilde begins its generation.
    Name::known(&format!("{namespace}/{}{}{suffix}", name.replace('~', "-"), Named::SEPARATOR))
}

/// The namespace of an id that [`id`] made.
pub fn namespace_of(id: &str) -> &str {
    id.split('/').next().unwrap_or_default()
}

pub fn digest(value: &impl Serialize) -> String {
    hex::encode(&Sha256::digest(serde_json::to_vec(value).expect("it is plain data"))[..6])
}
