//! How a preemption compares with the other ways of making the room.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::cluster::{Choice, Name, Victim};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Alternatives {
    /// What was taken.
    pub chosen: Choice,
    /// The best legal set that spares this container, from the same pass or a later one, or null if there was none.
    pub next_best: Option<NextBest>,
    pub nodes: NodeCounts,
    /// On the nodes that the request could use, and on others those that a gang would take along.
    pub containers: ContainerCounts,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NextBest {
    /// Where the unit would have run, or the first member of a gang.
    pub node: Name,
    /// The nodes of the victims.
    #[serde(default)]
    pub nodes: Vec<Name>,
    pub victims: Vec<Victim>,
    pub choice: Choice,
}

/// Each live node, under the first that applies. For a gang, it is judged for any one member.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NodeCounts {
    /// It was cordoned or unresponsive.
    #[serde(default)]
    pub unschedulable: u32,
    /// The request may not run there.
    pub locality: u32,
    /// It could not hold the ask even when empty.
    pub too_small: u32,
    /// What may be taken there does not make enough room.
    pub not_enough: u32,
    /// It had a legal set of victims, or room for a member. The chosen nodes are among these.
    pub possible: u32,
}

/// Each container, under the first that applies. A member of a gang is judged with all of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ContainerCounts {
    /// It was the claimant's own, had no app, was already leaving or had just been placed.
    pub unavailable: u32,
    /// Its side of the tree owed the claimant nothing.
    pub no_cause: u32,
    /// By `preemptable`, `min_runtime`, `protect_masters` or their node.
    pub protected: u32,
    /// Even alone, it would have taken its app or a queue below a floor.
    pub floor: u32,
    /// It could have been taken. The victims are among these.
    pub eligible: u32,
}
