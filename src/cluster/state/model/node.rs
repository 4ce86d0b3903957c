//! A live node.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::container::Container;
use super::entity::Load;
use super::keys::RequestKey;
use crate::cluster::log::{Beat, Cordon, Labels, Locality};
use crate::cluster::types::{Name, Seq, Size, Span, Time, limits};

/// How many heartbeats in a row a node may miss before it is unresponsive.
const MISSED_HEARTBEATS: i64 = 10;
/// The last so many slots of a node are not for tiny asks.
const SPARE_SLOTS: usize = 1_000;

#[derive(Clone, Debug)]
pub struct Node {
    pub id: Name,
    /// The event by which it joined. Ties between nodes go to the earlier.
    pub seq: Seq,
    pub joined_at: Time,
    pub rack: Option<Name>,
    pub capacity: Arc<Size>,
    pub labels: Arc<Labels>,
    pub cordoned: bool,
    /// How often it has promised a heartbeat.
    pub interval: Option<Span>,
    /// The agent that reports for the node.
    pub instance: Option<Name>,
    /// The host at which the members of a gang reach each other there.
    pub address: Option<Name>,
    pub unresponsive: bool,
    pub reserved_for: Option<RequestKey>,
    /// The last numbered heartbeat that changed something.
    pub beat: Option<Beat>,
    pub load: Load,
    /// The containers are sorted with the least time at stake last, so that the search finds the
    /// cheapest victims without sorting.
    pub containers: Vec<Container>,
    /// For how many units claims hold room on it.
    pub claims: u32,
}

impl Node {
    /// Whether anything new may be placed, claimed or reserved on it.
    pub fn is_schedulable(&self) -> bool {
        !self.cordoned && !self.unresponsive
    }

    /// How long a silence makes it unresponsive.
    pub fn unresponsive_after(&self) -> Option<Span> {
        self.interval.map(|interval| interval * MISSED_HEARTBEATS)
    }

    /// Its rack, or its value of a label, as `locality.same` names them.
    pub fn domain(&self, same: &str) -> Option<&Name> {
        if same == Locality::RACK { self.rack.as_ref() } else { self.labels.get(same) }
    }

    pub fn container(&self, id: &str) -> Option<&Container> {
        self.containers.iter().find(|container| *container.id == *id)
    }

    /// How much more of a resource must be freed for `ask` to fit, once the containers that are
    /// leaving have gone.
    pub fn lacks(&self, ask: &Size, resource: usize) -> u64 {
        (self.load.settled[resource] + ask[resource]).saturating_sub(self.capacity[resource])
    }

    /// Whether one more container would make its heartbeat too long to accept.
    pub fn is_at_container_limit(&self) -> bool {
        self.free_slots() == 0
    }

    /// Whether it has only its spare slots left, or none.
    pub fn is_crowded(&self) -> bool {
        self.free_slots() <= SPARE_SLOTS
    }

    /// Only asks that would use up a resource before the spare slots may have those. So tiny
    /// containers cannot shut others out of a node that is all but idle.
    pub fn has_slot_for(&self, ask: &Size) -> bool {
        let is_sizable = |kind| ask[kind] * SPARE_SLOTS as u64 >= self.capacity[kind];
        !self.is_crowded() || (!self.is_at_container_limit() && ask.kinds.any(is_sizable))
    }

    pub fn free_slots(&self) -> usize {
        limits::CONTAINERS_PER_NODE.saturating_sub(self.containers.len() + self.claims as usize)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cordoned {
    pub cordon: Cordon,
    pub since: Time,
}
