//! The identity and the role of a caller.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::api::Scope;
use crate::cluster::Name;

/// The actor of every call to a service that has no tokens.
pub const ANONYMOUS: &str = "anonymous";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Sends the heartbeats of one node
    Node,
    /// Runs apps under the given queues, and sees their preemptions
    Client,
    /// Reads everything, and makes dry runs
    Auditor,
    /// Does everything
    Admin,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Caller {
    /// The name under which the log records this caller's events.
    pub actor: Name,
    pub role: Role,
    pub scope: Scope,
    /// The only node that this caller may report for, if it has such a limit.
    pub node: Option<Name>,
}
